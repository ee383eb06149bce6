#include "report/import/saved_process.h"

#include "analysis/signature.h"
#include "report/import/saved_frame.h"
#include "report/view.h"
#include "unwinder/snapshot/task.h"
#include "unwinder/support/text.h"

enum { MAX_EXCEPTIONS = 8 };

/** A pointer to the stack of a thread or a task, which may come later in the report. */
struct link {
    const struct stack **place;
    uint64_t key;
};

struct reading {
    struct saved_process *process;
    struct arena *arena;
    struct saved_values values;
    struct saved_frames frames;
    bool with_tasks;
    VECTOR(struct frame) pending; // of the stack that is being read
    VECTOR(struct link) links;
    struct address_map stacks, last_alike;
};

static uint64_t key_of(enum stack_kind kind, int id)
{
    return 2UL * id + (kind == STACK_TASK);
}

static void link_to(struct reading *reading, const struct stack **place, enum stack_kind kind,
                    const json_t *object, const char *key)
{
    int id = saved_count(&reading->values, object, key, 0);
    if (id)
        *vector_push(reading->arena, &reading->links) = (struct link){place, key_of(kind, id)};
}

static bool read_frame(struct json_reader *reader, const char *key, void *context)
{
    (void)key;
    struct reading *reading = context;
    const char *start = reader->at, *brace = memchr(start, '}', reader->end - start);
    uint64_t hash = brace ? address_map_hash(start, brace - start) : 0;
    const struct frame *known = address_map_get(reading->frames.by_text, hash);
    if (known) {
        reader->at = brace + 1;
        *vector_push(reading->arena, &reading->pending) = *known;
        reading->process->has_plumbing |= known->role != ROLE_SHOWN;
        return true;
    }
    const json_t *object = json_reader_value(reader);
    if (!object)
        return false;
    struct saved_values values = reading->values;
    bool may_repeat = reader->at - 1 == brace && !json_object_get(object, "pc");
    values.arena = may_repeat ? reading->frames.arena : values.arena;
    struct frame *frame = vector_push(reading->arena, &reading->pending);
    *frame = saved_frame_read(&values, object);
    if (may_repeat && !values.warnings->count)
        address_map_put(values.arena, reading->frames.by_text, hash,
                        arena_copy(values.arena, frame, sizeof(*frame)));
    reading->process->snapshot.has_locals |= json_object_get(object, "locals") != NULL;
    reading->process->has_plumbing |= frame->role != ROLE_SHOWN;
    return true;
}

/** NULL if it has no such list. */
static struct stack *trace_of(struct reading *reading, const json_t *object, const char *key)
{
    const json_t *list = saved_list(&reading->values, object, key);
    struct stack *stack = list ? arena_alloc(reading->arena, sizeof(*stack)) : NULL;
    for (size_t i = 0; stack && i < json_array_size(list); i++)
        *vector_push(reading->arena, &stack->frames) =
            saved_frame_read(&reading->values, json_array_get(list, i));
    return stack;
}

static void read_exceptions(struct reading *reading, const json_t *object, struct stack *stack)
{
    struct thread_exception **place = &stack->exception;
    for (int depth = 0; json_is_object(object) && depth < MAX_EXCEPTIONS; depth++) {
        const char *type = saved_text(&reading->values, object, "type"),
                   *message = saved_text(&reading->values, object, "message");
        struct thread_exception exception = {.type = type ? type : "??",
                                             .message = message ? message : "",
                                             .traceback = trace_of(reading, object, "frames"),
                                             .is_direct = json_object_get(object, "cause")};
        if (!exception.traceback)
            exception.traceback = arena_alloc(reading->arena, sizeof(*exception.traceback));
        *place = arena_copy(reading->arena, &exception, sizeof(exception));
        place = &(*place)->cause;
        object = json_object_get(object, exception.is_direct ? "cause" : "context");
    }
}

/** For a report of the first release. */
static const char *summarise(struct reading *reading, const json_t *wait)
{
    const char *type = saved_text(&reading->values, wait, "type"),
               *kind = saved_text(&reading->values, wait, "kind"),
               *name = saved_text(&reading->values, wait, "name");
    int holder = saved_count(&reading->values, wait, "holder", 0);
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "the %s", type ? type : kind ? kind : "??");
    if (name)
        buffer_printf(&text, " `%s`", name);
    if (holder)
        buffer_printf(&text, ", held by thread %d", holder);
    return arena_strdup(reading->arena, text.data);
}

static void read_wait(struct reading *reading, const json_t *object, struct wait_record *wait)
{
#define WAIT_NAME(kind, name, traits) [WAIT_##kind] = (name),
    static const char *const kinds[WAIT_UNKNOWN] = {WAIT_KINDS(WAIT_NAME)};
    const struct saved_values *values = &reading->values;
    if (!object)
        return;
    const char *summary = saved_text(values, object, "summary");
    *wait =
        (struct wait_record){.kind = saved_choice(values, object, "kind", kinds, COUNT_OF(kinds)),
                             .object = saved_address(values, object, "address") +
                                       json_integer_value(json_object_get(object, "inode")),
                             .type = saved_text(values, object, "type"),
                             .detail = saved_text(values, object, "peer_address"),
                             .summary = summary ? summary : summarise(reading, object),
                             .holder_pid = saved_count(values, object, "holder_pid", 0),
                             .holder_tid = saved_count(values, object, "holder_tid", 0),
                             .peers_are_complete = saved_flag(values, object, "peers_are_complete"),
                             .needs_all = saved_flag(values, object, "needs_all"),
                             .has_alarm = saved_flag(values, object, "alarm"),
                             .has_timeout = saved_flag(values, object, "timeout")};
    link_to(reading, &wait->holder, STACK_THREAD, object, "holder");
    link_to(reading, &wait->holder, STACK_TASK, object, "holder_task_id");
    if (json_array_size(saved_list(values, object, "awaited")))
        (void)vector_push(reading->arena, &wait->awaited);
    struct collective call = {.call = saved_text(values, object, "call"),
                              .group = saved_text(values, object, "group"),
                              .shape = saved_text(values, object, "shape"),
                              .dtype = saved_text(values, object, "dtype"),
                              .ranks = saved_text(values, object, "ranks")};
    wait->collective = call.call ? arena_copy(reading->arena, &call, sizeof(call)) : NULL;
    const json_t *peers = saved_list(values, object, "peers");
    for (size_t i = 0; i < json_array_size(peers); i++)
        vector_push(reading->arena, &wait->peers)->pid =
            saved_count(values, json_array_get(peers, i), "pid", -1);
}

static void read_gpu_thread(struct reading *reading, const json_t *object, struct stack *stack)
{
    const struct saved_values *values = &reading->values;
    struct gpu_thread gpu = {.device = saved_count(values, object, "device", 0),
                             .exception = saved_text(values, object, "exception"),
                             .barrier = saved_text(values, object, "barrier"),
                             .has_exited = saved_flag(values, object, "warp_has_exited"),
                             .threads = json_integer_value(json_object_get(object, "count")),
                             .warps = saved_count(values, object, "warps", 0)};
    for (size_t i = 0; i < COUNT_OF(gpu.block); i++) {
        gpu.block[i] = json_integer_value(json_array_get(saved_list(values, object, "block"), i));
        gpu.thread[i] = json_integer_value(json_array_get(saved_list(values, object, "thread"), i));
    }
    stack->kind = STACK_GPU;
    stack->gpu = arena_copy(reading->arena, &gpu, sizeof(gpu));
}

static void read_thread(struct reading *reading, const json_t *object, struct stack *stack)
{
    const struct saved_values *values = &reading->values;
    stack->tid = saved_count(values, object, "tid", 0);
    stack->os_name = saved_text(values, object, "os_name");
    stack->gil = saved_choice(values, object, "gil", view_gil_names, COUNT_OF(view_gil_names)) %
                 COUNT_OF(view_gil_names);
    stack->progress = saved_choice(values, object, "progress", view_progress_names,
                                   COUNT_OF(view_progress_names)) %
                      COUNT_OF(view_progress_names);
    stack->idleness = saved_flag(values, object, "idle") ? IDLE_FOR_TASK : IDLE_NOT;
    stack->idle_pool = saved_text(values, object, "idle_pool");
    stack->is_collecting = saved_flag(values, object, "collecting_garbage");
    stack->gpu_call = saved_text(values, object, "gpu_call");
    link_to(reading, &stack->launcher, STACK_THREAD, object, "launched_by");
    if (json_object_get(object, "device"))
        read_gpu_thread(reading, object, stack);
    else
        read_exceptions(reading, json_object_get(object, "exception"), stack);
    address_map_put(reading->arena, &reading->stacks, key_of(STACK_THREAD, stack->tid), stack);
}

static void read_task(struct reading *reading, const json_t *object, struct stack *stack)
{
    const struct saved_values *values = &reading->values;
    struct task *task = stack->task = arena_alloc(reading->arena, sizeof(*task));
    stack->kind = STACK_TASK;
    stack->task_kind =
        saved_choice(values, object, "kind", task_kind_names, COUNT_OF(task_kind_names));
    task->state =
        saved_choice(values, object, "state", task_state_names, COUNT_OF(task_state_names));
    link_to(reading, &task->thread, STACK_THREAD, object, "thread");
    address_map_put(reading->arena, &reading->stacks,
                    key_of(STACK_TASK, saved_count(values, object, "id", 0)), stack);
    uint64_t frames = 0;
    vector_each (frame, &stack->frames)
        frames = address_map_mix(frames, frame->code);
    task_join_alike(reading->arena, &reading->last_alike, stack, frames);
}

static void read_call(struct reading *reading, const json_t *object, const struct stack *stack)
{
    static const char *const states[] = {"scheduled", "completed"};
    const struct saved_values *values = &reading->values;
    *vector_push(reading->arena, &reading->process->snapshot.collectives) = (struct recorded_call){
        .backend = saved_text(values, object, "backend"),
        .group = saved_text(values, object, "group"),
        .call = saved_text(values, object, "call"),
        .sequence = saved_count(values, object, "sequence", 0),
        .is_done = saved_choice(values, object, "state", states, COUNT_OF(states)) == 1,
        .is_point_to_point = saved_flag(values, object, "point_to_point"),
        .stack = stack};
}

/** For an item of "threads", "tasks" or "collectives". */
static bool read_stack(struct json_reader *reader, const char *key, void *context)
{
    struct reading *reading = context;
    AUTO_ARENA struct arena trees = {0};
    struct json_reader own = {reader->at, reader->end, &trees};
    bool is_task = strcmp(key, "tasks") == 0, is_wanted = !is_task || reading->with_tasks;
    reading->pending.count = 0;
    const json_t *object = is_wanted ? json_reader_object(&own, "frames", read_frame, reading)
                                     : json_reader_value(&own);
    reader->at = own.at;
    if (!object || !is_wanted)
        return object;
    struct stack *stack = arena_alloc(reading->arena, sizeof(*stack));
    size_t count = stack->frames.count = stack->frames.capacity = reading->pending.count;
    if (count)
        stack->frames.items =
            arena_copy(reading->arena, reading->pending.items, count * sizeof(struct frame));
    (void)saved_list(&reading->values, object, "frames");
    if (strcmp(key, "collectives") == 0) {
        read_call(reading, object, stack);
        return true;
    }
    stack->name = saved_text(&reading->values, object, "name");
    read_wait(reading, json_object_get(object, "waits_for"), &stack->wait);
    (is_task ? read_task : read_thread)(reading, object, stack);
    *vector_push(reading->arena, &reading->process->snapshot.stacks) = stack;
    return true;
}

/** A report of an early release has only the summary, and no signature. */
static void read_fault(struct reading *reading, const json_t *fault)
{
    const struct saved_values *values = &reading->values;
    struct saved_process *process = reading->process;
    const char *signal = saved_text(values, fault, "signal"),
               *cause = saved_text(values, fault, "cause"),
               *exception = saved_text(values, fault, "exception"),
               *address = saved_text(values, fault, "address"),
               *summary = saved_text(values, fault, "summary");
    cause = cause && strcmp(cause, "unknown") != 0 ? cause : NULL;
    signal = signal ? signal : exception ? exception : "A fault";
    int tid = process->snapshot.signal.tid = saved_count(values, fault, "tid", 0);
    process->snapshot.signal.sender = saved_count(values, fault, "sender", 0);
    if (summary && text_starts_with(summary, "Process ") && strstr(summary, " sent this signal"))
        process->snapshot.signal.sender = (int)strtol(summary + strlen("Process "), NULL, 10);
    process->snapshot.signal.time = json_integer_value(json_object_get(fault, "time"));
    process->faulted = json_object_get(fault, "device") && process->snapshot.stacks.count
                           ? process->snapshot.stacks.items[0]
                           : address_map_get(&reading->stacks, key_of(STACK_THREAD, tid));
    if (!(process->signature = saved_text(values, fault, "signature")))
        process->signature = signature_make(reading->arena,
                                            exception ? exception
                                            : cause   ? cause
                                                      : signal,
                                            process->faulted, NULL);
    if (!(process->sentences.headline = saved_text(values, fault, "headline")))
        process->sentences.headline =
            arena_printf(reading->arena, "%s%s%.0d%s%s%s%s", signal, tid ? " in thread " : "", tid,
                         address ? ", at address " : "", address ? address : "", cause ? ": " : "",
                         cause ? cause : "");
    saved_texts(values, fault, "sentences", NULL, &process->sentences.crash);
    if (!process->sentences.crash.count && summary)
        *vector_push(reading->arena, &process->sentences.crash) = summary;
    const json_t *misuse =
        json_object_get(fault, json_object_get(fault, "index") ? "index" : "buffer");
    process->snapshot.evidence.misuse.allocated_by = trace_of(reading, misuse, "allocated_by");
    process->snapshot.evidence.misuse.freed_by = trace_of(reading, misuse, "freed_by");
}

static void read_clash(struct reading *reading, const json_t *object)
{
    const struct saved_values *values = &reading->values;
    struct clash clash = {.symbol = saved_text(values, object, "symbol"),
                          .caller = saved_text(values, object, "caller"),
                          .linked = saved_text(values, object, "linked"),
                          .bound = saved_text(values, object, "bound"),
                          .is_data = saved_flag(values, object, "data")};
    if (!clash.symbol || !clash.caller || !clash.bound || (!clash.linked && !clash.is_data))
        return;
    AUTO_BUFFER struct buffer text = {0};
    sentences_tell_clash(&clash, &text);
    *vector_push(reading->arena, &reading->process->sentences.crash) =
        arena_printf(reading->arena, "%s.", text.data);
}

static void read_sentences(struct reading *reading, const json_t *object)
{
    const struct saved_values *values = &reading->values;
    struct sentences *sentences = &reading->process->sentences;
    // A fault's sentences have the clash.
    if (json_object_get(object, "fault"))
        read_fault(reading, json_object_get(object, "fault"));
    else
        read_clash(reading, json_object_get(object, "symbol_clash"));
    saved_texts(values, object, "causes", "summary", &sentences->causes);
    saved_texts(values, object, "deadlocks", "summary", &sentences->deadlocks);
    const char *others = saved_text(values, object, "other_deadlocks");
    if (others)
        *vector_push(reading->arena, &sentences->deadlocks) = others;
    saved_texts(values, json_object_get(object, "progress"), "summary", NULL, &sentences->progress);
    saved_texts(values, object, "waits", "summary", &sentences->waits);
}

static void read_quiescence(struct reading *reading, const json_t *object)
{
    if (!object)
        return;
    vector_each (stack, &reading->process->snapshot.stacks)
        (*stack)->quiescence =
            (struct quiescence){.since = json_integer_value(json_object_get(object, "since")),
                                .is_settled = saved_flag(&reading->values, object, "settled")};
    for (int parked = 0; parked <= 1; parked++) {
        const json_t *tids = saved_list(&reading->values, object, parked ? "parked" : "asleep");
        for (size_t i = 0; i < json_array_size(tids); i++) {
            int tid = (int)json_integer_value(json_array_get(tids, i));
            struct stack *found = address_map_get(&reading->stacks, key_of(STACK_THREAD, tid));
            if (found)
                *(parked ? &found->quiescence.is_parked : &found->quiescence.has_slept) = true;
        }
    }
}

static void describe(struct reading *reading, const json_t *object)
{
    const struct saved_values *values = &reading->values;
    struct snapshot *snapshot = &reading->process->snapshot;
    const char *source = saved_text(values, object, "rank_source");
    int rank = saved_count(values, object, "rank", -1);
    snapshot->pid = saved_count(values, object, "pid", 0);
    snapshot->parent = saved_count(values, object, "ppid", 0);
    snapshot->rank = (struct rank){.source = rank < 0 ? NULL
                                             : source ? source
                                                      : "",
                                   .number = rank,
                                   .world_size = saved_count(values, object, "world_size", 0)};
    snapshot->python_version = saved_text(values, object, "python");
    snapshot->test = saved_text(values, object, "test");
    snapshot->is_stopped = saved_flag(values, object, "stopped");
    snapshot->signal_is_unknown = saved_flag(values, object, "signal_is_unknown");
    snapshot->has_tasks = saved_list(values, object, "tasks") && reading->with_tasks;
    (void)saved_list(values, object, "threads");
    saved_texts(values, object, "command", NULL, &snapshot->command);
}

struct saved_process *saved_process_read(struct json_reader *reader, struct saved_frames frames,
                                         bool with_tasks)
{
    struct arena *arena = reader->trees;
    struct saved_process *process = arena_alloc(arena, sizeof(*process));
    struct reading reading = {.process = process,
                              .arena = arena,
                              .values = {arena, arena, &process->snapshot.warnings},
                              .frames = frames,
                              .with_tasks = with_tasks};
    process->json = json_reader_object(reader, "threads tasks collectives", read_stack, &reading);
    if (!process->json)
        return NULL;
    vector_each (link, &reading.links)
        *link->place = address_map_get(&reading.stacks, link->key);
    describe(&reading, process->json);
    read_sentences(&reading, process->json);
    read_quiescence(&reading, json_object_get(process->json, "stillness"));
    saved_texts(&reading.values, process->json, "warnings", NULL, &process->snapshot.warnings);
    return process;
}
