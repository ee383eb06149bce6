#include "unwinder/capture/capture.h"

#include <sys/param.h>

#include "unwinder/capture/rank.h"
#include "unwinder/causes/causes.h"
#include "unwinder/causes/flight_recorder.h"
#include "unwinder/cpython/frames_start.h"
#include "unwinder/cpython/variables.h"
#include "unwinder/faults/gather.h"
#include "unwinder/frames/describe.h"
#include "unwinder/frames/merge.h"
#include "unwinder/frames/plumbing.h"
#include "unwinder/frames/python_frames.h"
#include "unwinder/image/debug_file.h"
#include "unwinder/image/environment.h"
#include "unwinder/languages/inductor.h"
#include "unwinder/languages/languages.h"
#include "unwinder/source/source_lines.h"
#include "unwinder/support/process.h"
#include "unwinder/tasks/tasks.h"
#include "unwinder/waits/activity.h"
#include "unwinder/waits/locks/lock_holders.h"
#include "unwinder/waits/waits.h"

enum { MAX_EXPECTED_FRAMES = 256 };

static void report_progress(const struct capture *capture)
{
    if (capture->options.progress)
        capture->options.progress();
}

/** `by_id` has each thread's place in the target's list, by its pthread_t and by its id. */
static struct thread *thread_of(struct capture *capture, const struct address_map *by_id,
                                const struct thread_state *state)
{
    const struct target_thread *os = address_map_get(by_id, state->ident);
    if (!os)
        os = address_map_get(by_id, state->native_id);
    if (os)
        return &capture->threads.items[os - capture->target->threads.items];
    // A thread whose pthread_t is not known is found by the id in the C library's record.
    vector_each (thread, &capture->threads)
        if (!thread->os.pthread && !state->native_id && thread->os.inner_tid &&
            cpython_small_field(&capture->python, state->ident,
                                capture->target->arch->pthread_tid_offset,
                                4) == (uint32_t)thread->os.inner_tid)
            return thread;
    return NULL;
}

static void read_python_threads(struct capture *capture)
{
    struct cpython *py = &capture->python;
    struct arena *arena = capture->arena;
    struct thread_states *states = &capture->states;
    threads_read(py, states);
    symbols_find_exported(py->module, "_PyEval_EvalFrameDefault", &capture->eval_loop);
    struct address_map by_id = {0};
    vector_each (os, &capture->target->threads) {
        if (os->pthread)
            address_map_put(arena, &by_id, os->pthread, os);
        if (os->inner_tid)
            address_map_put(arena, &by_id, os->inner_tid, os);
    }
    vector_each (state, &states->list) {
        struct thread stray = {.os = {.tid = state->native_id,
                                      .pthread = state->ident,
                                      .system_call = ARCH_NO_SYSTEM_CALL},
                               .is_stray = true};
        struct thread *found = thread_of(capture, &by_id, state), *thread = found ? found : &stray;
        size_t before = thread->python.frames.count;
        frames_read(py, state->address, frames_start_find(py, &thread->native, state->address),
                    &thread->python);
        if (!thread->state || (!before && thread->python.frames.count))
            thread->state = state;
        if (state->holds_gil)
            thread->stack.gil = GIL_HOLDS;
        if (!found && stray.python.frames.count)
            *vector_push(arena, &capture->threads) = stray;
        report_progress(capture);
    }
    capture->main_module = variables_name_of_globals(py, threads_module_globals(py, "__main__"));
    struct address_map names = {0};
    if (capture->options.thread_names)
        threads_read_names(py, states, &names);
    vector_each (thread, &capture->threads) {
        thread->stack.name = thread->state ? address_map_get(&names, thread->state->ident) : NULL;
        if (thread->python.damaged)
            target_warn(capture->target,
                        "thread %d: its Python frames cannot be read to the end: outer ones "
                        "may be missing",
                        thread->os.tid);
    }
}

static void add_native_frames(struct capture *capture, struct thread *thread)
{
    // From the outermost in, so that each Python frame has moved before its place is taken.
    struct frame *frames = thread->stack.frames.items;
    size_t python = thread->stack.frames.count, native = thread->native.frames.count;
    thread->stack.frames.count += native;
    while (native) {
        struct frame *last = &frames[python + native - 1];
        if (python && thread->hosts[python - 1] >= native - 1)
            *last = frames[--python];
        else
            *last = describe_frame(capture, &thread->native.frames.items[--native]);
    }
}

static void read_target(struct capture *capture)
{
    struct target *target = capture->target;
    program_find_python(capture->program, capture->arena, &capture->python);
    vector_each (os, &target->threads) {
        target_complete_thread(target, os);
        struct thread *thread = vector_push(capture->arena, &capture->threads);
        thread->os = *os;
        // Threads are often alike, and a vector that grows leaves its old items behind.
        vector_reserve(capture->arena, &thread->native.frames,
                       os == target->threads.items
                           ? 0
                           : MIN(thread[-1].native.frames.count, MAX_EXPECTED_FRAMES));
        stack_unwind(capture->modules, os, capture->arena, &thread->native);
        report_progress(capture);
    }
    if (capture->python.state == CPYTHON_RUNNING)
        read_python_threads(capture);
    vector_each (thread, &capture->threads) {
        merge_place_frames(capture, thread);
        // While the target is held, the stack gets the Python frames alone.
        vector_reserve(capture->arena, &thread->stack.frames,
                       thread->python.frames.count + thread->native.frames.count);
        python_frames_add(capture, &thread->python, capture->options.locals, &thread->stack);
        thread->stack.is_collecting =
            thread->state &&
            threads_may_be_collecting(&capture->python, thread->state->interpreter);
        report_progress(capture);
    }
}

static void name_frames(struct capture *capture, struct thread *thread)
{
    add_native_frames(capture, thread);
    plumbing_mark(capture, thread);
    report_progress(capture);
}

/** A test's child processes have the variable too, and may outlive the test. */
static void read_test(struct capture *capture)
{
    const char *test = text_setting(&capture->target->environment, "PYTEST_CURRENT_TEST");
    if (test && capture->python.state == CPYTHON_RUNNING &&
        threads_module_globals(&capture->python, "_pytest.main"))
        capture->snapshot->test = arena_strdup(capture->arena, test);
}

/** All that comes from memory that the target may change: its stacks, and every Python object. */
static void read_while_held(struct capture *capture)
{
    read_target(capture);
    if (capture->options.waits)
        waits_read(capture);
    // The evidence for a signal needs the threads held.
    capture->target->copying.since = capture->target->signal.number ? 0 : process_now_ms();
    if (capture->options.tasks)
        tasks_read(capture, capture->options.locals);
    capture->target->copying.since = 0;
    lock_holders_find_in_tasks(capture);
    if (capture->options.waits)
        causes_read(capture);
    bool is_launcher = false;
    vector_each (thread, &capture->threads) {
        is_launcher |= capture->options.rank && rank_stack_is_launchers(&thread->python);
        // A Numba frame has its source and its arguments from Python objects.
        if (thread_has_jit_code(thread)) {
            name_frames(capture, thread);
            describe_lines(capture, thread, LINES_OF_JIT_CODE);
            for (const struct language *const *language = languages; *language; language++)
                if ((*language)->read_values)
                    (*language)->read_values(capture, thread);
        }
    }
    for (const struct language *const *language = languages; *language; language++)
        if ((*language)->link_threads)
            (*language)->link_threads(capture);
    if (capture->options.rank) {
        environment_read(capture->modules);
        rank_find(capture->target, &capture->python, is_launcher, &capture->snapshot->rank);
        read_test(capture);
    }
    if (capture->options.collectives && capture->snapshot->rank.source)
        flight_recorder_read(capture);
    if (capture->options.models)
        inductor_read(capture);
    if (capture->options.source_lines)
        source_lines_read(capture);
    if (capture->options.while_held)
        capture->options.while_held(capture, capture->options.context);
}

static void keep_all(struct snapshot *snapshot, const char *const *texts, size_t count,
                     struct strings *ret)
{
    for (size_t i = 0; i < count; i++)
        *vector_push(&snapshot->arena, ret) = arena_strdup(&snapshot->arena, texts[i]);
}

static void describe_process(struct capture *capture)
{
    struct snapshot *snapshot = capture->snapshot;
    const struct target *target = capture->target;
    snapshot->pid = target->pid;
    snapshot->architecture = target->threads.count ? target->arch->name : NULL;
    snapshot->parent = target->parent;
    snapshot->is_local = target->is_local_process;
    keep_all(snapshot, target->command.items, target->command.count, &snapshot->command);
    snapshot->directory = arena_strdup(&snapshot->arena, target->directory);
    snapshot->python_version = capture->python.version_text;
    snapshot->has_locals = capture->options.locals;
    vector_each (thread, &capture->threads) {
        struct stack *stack = &thread->stack;
        stack->tid = thread->os.tid;
        stack->os_name = arena_strdup(&snapshot->arena, thread->os.name);
        snapshot_insert_stacks(snapshot, snapshot->stacks.count, &stack, 1);
    }
}

static struct capture *start(struct program *program, const struct capture_options *options)
{
    struct snapshot *snapshot = memory_zeroed(sizeof(*snapshot));
    struct capture *capture = memory_zeroed(sizeof(*capture));
    *capture = (struct capture){.snapshot = snapshot,
                                .arena = &snapshot->arena,
                                .program = program,
                                .target = program->target,
                                .modules = &program->modules,
                                .options = *options};
    jit_list_init(&capture->jit, capture->modules);
    return capture;
}

struct capture *capture_take(struct program *program, const struct capture_options *options)
{
    struct target *target = program->target;
    target->progress = options->progress;
    debug_file_allow_download(false);
    struct capture *capture = start(program, options);
    read_while_held(capture);
    while (!target_stood_still(target)) {
        capture_discard(capture);
        program_update(program, target);
        capture = start(program, options);
        read_while_held(capture);
    }
    // The evidence for a signal needs the frames' names, and a process that has one is dying
    // anyway.
    if (!target->signal.number)
        target_release(target);
    debug_file_allow_download(options->native_lines);
    vector_each (thread, &capture->threads) {
        if (!thread_has_jit_code(thread))
            name_frames(capture, thread);
        activity_find(capture, thread);
        describe_lines(capture, thread, LINES_OF_FILES);
    }
    inductor_complete(capture);
    if (options->waits) {
        waits_complete(capture);
        causes_complete(capture);
    }
    describe_process(capture);
    if (options->tasks)
        tasks_complete(capture);
    if (options->evidence)
        gather_evidence(capture);
    target_release(target);
    if (options->source_lines)
        source_lines_complete(capture);
    return capture;
}

struct snapshot *capture_finish(struct capture *capture)
{
    struct snapshot *snapshot = capture->snapshot;
    const struct target *target = capture->target;
    keep_all(snapshot, target->warnings.items, target->warnings.count, &snapshot->warnings);
    jit_list_deinit(&capture->jit);
    free(capture);
    return snapshot;
}

void capture_discard(struct capture *capture)
{
    if (capture)
        snapshot_destroy(capture_finish(capture));
}
