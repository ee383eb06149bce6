#include "unwinder/capture/capture.h"

#include <sys/param.h>

#include "unwinder/arch/arch.h"
#include "unwinder/capture/activity.h"
#include "unwinder/capture/describe.h"
#include "unwinder/capture/merge.h"
#include "unwinder/capture/numba_parallel.h"
#include "unwinder/capture/numba_values.h"
#include "unwinder/capture/plumbing.h"
#include "unwinder/capture/waits.h"
#include "unwinder/cpython/discover.h"
#include "unwinder/cpython/frames_start.h"
#include "unwinder/cpython/object.h"
#include "unwinder/cpython/variables.h"
#include "unwinder/image/debug_file.h"
#include "unwinder/image/environment.h"

enum { MAX_LOCALS_SIZE = 256 << 20, MAX_EXPECTED_FRAMES = 256 };

static void report_progress(const struct snapshot *snapshot)
{
    if (snapshot->options.progress)
        snapshot->options.progress();
}

/** `by_id` has each thread's place in the target's list, by its thread pointer and by its id. */
static struct thread *thread_of(struct snapshot *snapshot, const struct address_map *by_id,
                                const struct thread_state *state)
{
    const struct target_thread *os = address_map_get(by_id, state->ident);
    if (!os)
        os = address_map_get(by_id, state->native_id);
    if (os)
        return &snapshot->threads.items[os - snapshot->target->threads.items];
    // Without its thread pointer, a thread is known by the C library's record that it points to.
    vector_each (thread, &snapshot->threads)
        if (!thread->os.thread_pointer && !state->native_id && thread->os.inner_tid &&
            cpython_small_field(&snapshot->python, state->ident,
                                snapshot->target->arch->pthread_tid_offset,
                                4) == (uint32_t)thread->os.inner_tid)
            return thread;
    return NULL;
}

static void read_python_threads(struct snapshot *snapshot)
{
    struct cpython *py = &snapshot->python;
    struct arena *arena = &snapshot->target->arena;
    struct thread_states states = {0};
    threads_read(py, &states);
    symbols_find_exported(py->module, "_PyEval_EvalFrameDefault", &snapshot->eval_loop);
    struct address_map by_id = {0};
    vector_each (os, &snapshot->target->threads) {
        if (os->thread_pointer)
            address_map_put(arena, &by_id, os->thread_pointer, os);
        if (os->inner_tid)
            address_map_put(arena, &by_id, os->inner_tid, os);
    }
    vector_each (state, &states.list) {
        struct thread stray = {.os = {.tid = state->native_id,
                                      .thread_pointer = state->ident,
                                      .system_call = ARCH_NO_SYSTEM_CALL},
                               .is_stray = true};
        struct thread *found = thread_of(snapshot, &by_id, state), *thread = found ? found : &stray;
        size_t before = thread->python.frames.count;
        frames_read(py, state->address, frames_start_find(py, &thread->native, state->address),
                    &thread->python);
        if (!thread->state || (!before && thread->python.frames.count))
            thread->state = state;
        if (state->holds_gil)
            thread->gil = GIL_HOLDS;
        if (!found && stray.python.frames.count)
            *vector_push(arena, &snapshot->threads) = stray;
        report_progress(snapshot);
    }
    snapshot->main_module = variables_name_of_globals(py, threads_module_globals(py, "__main__"));
    struct address_map names = {0};
    if (snapshot->options.thread_names)
        threads_read_names(py, &states, &names);
    vector_each (thread, &snapshot->threads) {
        thread->name = thread->state ? address_map_get(&names, thread->state->ident) : NULL;
        if (thread->python.damaged)
            target_warn(snapshot->target,
                        "thread %d: its Python frames cannot be read to the end: outer ones "
                        "may be missing",
                        thread->os.tid);
    }
}

struct value_cache {
    struct address_map texts[2]; // of locals, and of arguments
    size_t size;
};

static const char *text_of(struct snapshot *snapshot, struct value_cache *cache,
                           const struct variable *variable)
{
    struct arena *arena = &snapshot->target->arena;
    struct address_map *texts = &cache->texts[variable->is_argument];
    char *text = address_map_get(texts, variable->object);
    if (!text) {
        AUTO_BUFFER struct buffer made = {0};
        repr_append(&snapshot->python, variable->object,
                    variable->is_argument ? snapshot->options.arguments : snapshot->options.locals,
                    &made);
        text = arena_strdup(arena, buffer_text(&made));
        address_map_put(arena, texts, variable->object, text);
        cache->size += made.size;
    }
    return text;
}

static void read_locals(struct snapshot *snapshot, struct value_cache *cache, struct frame *frame)
{
    struct cpython *py = &snapshot->python;
    if (cache->size > MAX_LOCALS_SIZE) {
        target_warn(snapshot->target, "variables past the first %d MiB are left out",
                    MAX_LOCALS_SIZE >> 20);
        return;
    }
    struct variables variables = {0};
    variables_read(py, frame->python, &variables);
    vector_each (variable, &variables.list) {
        struct local *local = vector_push(&snapshot->target->arena, &frame->locals);
        local->name = variable->name;
        local->is_argument = variable->is_argument;
        local->text = text_of(snapshot, cache, variable);
        cache->size += sizeof(*local) + sizeof(*variable);
        const struct object_type *type = object_type_of(py, variable->object);
        if (!type || type->is_subclass || local->text[0] == '<')
            continue;
        if (type->kind == OBJECT_FLOAT)
            local->type = LOCAL_FLOAT;
        else if (object_integer(py, variable->object, &local->integer))
            local->type = type->kind == OBJECT_BOOL ? LOCAL_BOOL : LOCAL_INTEGER;
    }
}

/** While the target is held, `frames` gets the Python frames alone. */
static void add_python_frames(struct snapshot *snapshot, struct value_cache *cache,
                              struct thread *thread)
{
    vector_reserve(&snapshot->target->arena, &thread->frames,
                   thread->python.frames.count + thread->native.frames.count);
    vector_each (python, &thread->python.frames) {
        struct frame *frame = vector_push(&snapshot->target->arena, &thread->frames);
        *frame = (struct frame){.kind = FRAME_PYTHON,
                                .function = python->code->qualified_name,
                                .module = variables_module_name(&snapshot->python, python),
                                .file = python->code->file,
                                .line = python->line,
                                .line_is_definition = python->code->is_stub,
                                .python = python};
        if (snapshot->options.locals)
            read_locals(snapshot, cache, frame);
    }
}

static void add_native_frames(struct snapshot *snapshot, struct thread *thread)
{
    // From the outermost in, so that each Python frame has moved before its place is taken.
    struct frame *frames = thread->frames.items;
    size_t python = thread->frames.count, native = thread->native.frames.count;
    thread->frames.count += native;
    while (native) {
        struct frame *last = &frames[python + native - 1];
        if (python && thread->hosts[python - 1] >= native - 1)
            *last = frames[--python];
        else
            *last = describe_frame(snapshot, &thread->native.frames.items[--native]);
    }
}

static void read_target(struct snapshot *snapshot)
{
    struct target *target = snapshot->target;
    cpython_find(&snapshot->modules, &snapshot->python);
    vector_each (os, &target->threads) {
        struct thread *thread = vector_push(&target->arena, &snapshot->threads);
        thread->os = *os;
        // Threads are often alike, and a vector that grows leaves its old items behind.
        vector_reserve(&target->arena, &thread->native.frames,
                       os == target->threads.items
                           ? 0
                           : MIN(thread[-1].native.frames.count, MAX_EXPECTED_FRAMES));
        stack_unwind(&snapshot->modules, os, &thread->native);
        report_progress(snapshot);
    }
    if (snapshot->python.state == CPYTHON_RUNNING)
        read_python_threads(snapshot);
    struct value_cache cache = {0};
    vector_each (thread, &snapshot->threads) {
        merge_place_frames(snapshot, thread);
        add_python_frames(snapshot, &cache, thread);
        thread->is_collecting = thread->state && threads_may_be_collecting(
                                                     &snapshot->python, thread->state->interpreter);
        report_progress(snapshot);
    }
}

static bool has_jit_code(const struct thread *thread)
{
    vector_each (frame, &thread->native.frames)
        if (frame->module && frame->module->jit)
            return true;
    return false;
}

static void name_frames(struct snapshot *snapshot, struct thread *thread)
{
    add_native_frames(snapshot, thread);
    plumbing_mark(snapshot, thread);
    report_progress(snapshot);
}

/** All that comes from memory that the target may change: its stacks, and every Python object. */
static void read_while_held(struct snapshot *snapshot)
{
    read_target(snapshot);
    if (snapshot->options.waits)
        waits_read(snapshot);
    bool is_launcher = false;
    vector_each (thread, &snapshot->threads) {
        is_launcher |= snapshot->options.rank && rank_stack_is_launchers(&thread->python);
        // A Numba frame has its source and its arguments from Python objects.
        if (has_jit_code(thread)) {
            name_frames(snapshot, thread);
            describe_lines(snapshot, thread, LINES_OF_JIT_CODE);
            numba_values_read(snapshot, thread);
        }
    }
    numba_parallel_link_threads(snapshot);
    environment_read(&snapshot->modules);
    if (snapshot->options.rank)
        rank_find(snapshot->target, &snapshot->python, is_launcher, &snapshot->rank);
}

static void close_modules(struct snapshot *snapshot)
{
    modules_deinit(&snapshot->modules);
    jit_list_deinit(&snapshot->jit);
}

struct snapshot *snapshot_take(struct target *target, const struct snapshot_options *options)
{
    struct snapshot *snapshot = arena_alloc(&target->arena, sizeof(*snapshot));
    target->progress = options->progress;
    debug_file_allow_download(false);
    do {
        close_modules(snapshot);
        *snapshot =
            (struct snapshot){.target = target, .options = *options, .modules.target = target};
        jit_list_init(&snapshot->jit, &snapshot->modules);
        read_while_held(snapshot);
    } while (!target_stood_still(target));
    target_release(target);
    debug_file_allow_download(options->native_lines);
    vector_each (thread, &snapshot->threads) {
        if (!has_jit_code(thread))
            name_frames(snapshot, thread);
        activity_find(snapshot, thread);
        describe_lines(snapshot, thread, LINES_OF_FILES);
    }
    if (options->waits)
        waits_complete(snapshot);
    return snapshot;
}

void snapshot_destroy(struct snapshot *snapshot)
{
    if (!snapshot)
        return;
    close_modules(snapshot);
    target_destroy(snapshot->target);
}
