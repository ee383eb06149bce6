#include "unwinder/sampling/history.h"

#include "unwinder/sampling/spin_site.h"
#include "unwinder/sampling/tripwire.h"
#include "unwinder/support/process.h"
#include "unwinder/support/text.h"

enum { MAX_WIRED_SLEEPERS = 16, MAX_WIRED_OTHERS = 256 };

/** More than our own stop costs a thread, even on a loaded machine. */
enum { STOP_COST_NS = 1000000 };
/** Enough for a thread that computes to change its registers. */
enum { LEAST_RUN_NS = 100000 };

/** Of a processor: more than a server uses to keep its timers. */
#define LIGHT_SHARE 0.02

struct record {
    struct motion motion;
    struct sample first, last;
    struct wait_record first_wait; // what it points to is gone
    uint64_t napping_state;        // `users_state` at its first nap
    bool has_new_variables, has_new_wait;
    bool has_awaited_signal; // at any sample: the last may find it woken, waiting for the GIL
    struct tripwire python_return, python_entry, wait_return;
    struct address_map states, haunts;
};

void history_sample(struct capture *capture, void *context)
{
    struct history *history = context;
    history->present = arena_alloc(capture->arena, capture->threads.count * sizeof(struct sample));
    for (size_t i = 0; i < capture->threads.count; i++)
        if (!capture->threads.items[i].is_stray)
            sample_take(capture, &capture->threads.items[i], &history->present[i]);
}

static bool is_lock_wait(const struct wait_record *wait)
{
    return wait->kind == WAIT_GIL || wait->kind == WAIT_WORLD ||
           (!wait->has_timeout &&
            (wait_has_trait(wait, WAIT_IS_FOR_TURN) || wait->kind == WAIT_THREAD));
}

/** For a thread that is asleep in the interpreter, its count of sleeps says nearly as much. */
static void set_wires(struct history *history, struct capture *capture, const struct thread *thread,
                      struct record *record)
{
    const struct sample *sample = &record->first;
    uint64_t wait_return = spin_site_find(capture->target, thread, sample).return_address;
    bool may_spin = wait_return && (sample->doing != DOING_BLOCKING || thread->stack.gpu_call);
    if ((!may_spin && !sample->python_return) ||
        (may_spin ? history->wired_others++ >= MAX_WIRED_OTHERS
                  : history->wired_sleepers++ >= MAX_WIRED_SLEEPERS))
        return;
    tripwire_set(&record->python_return, thread->os.tid, sample->python_return);
    if (may_spin && sample->python_return)
        tripwire_set(&record->python_entry, thread->os.tid, capture->eval_loop.address);
    if (may_spin)
        tripwire_set(&record->wait_return, thread->os.tid, wait_return);
}

static bool is_asleep(const struct sample *sample)
{
    return sample->doing == DOING_NAPPING || sample->doing == DOING_BLOCKING;
}

/** A thread that we hold sleeps in our stop, and once more when it goes back to its own call. */
static bool has_run(const struct record *record, const struct sample *now)
{
    const struct sample *last = &record->last;
    if (now->is_stopped && last->is_stopped)
        return false;
    if (now->sleeps - last->sleeps > last->is_held + now->is_held)
        return true;
    if (is_asleep(now) && is_asleep(last))
        return now->time_used - record->first.time_used >
               (uint64_t)STOP_COST_NS * (record->motion.samples + 4);
    // Some kernels keep no time.
    return !now->time_used || now->time_used - last->time_used >= LEAST_RUN_NS;
}

static void add_haunt(struct arena *arena, struct record *record, const struct frame *frame)
{
    struct frame_source place = frame_as_written(frame);
    if (!frame_is_high_level(frame))
        place = (struct frame_source){.function = frame->function || !frame->module
                                                      ? frame->function
                                                      : text_basename(frame->module)};
    const char *function = place.function ? place.function : "??";
    AUTO_FREE char *text = memory_printf("%s %s %d", function, place.file ?: "", place.line);
    uint64_t key = address_map_text(text);
    struct haunt *haunt = address_map_get(&record->haunts, key);
    if (!haunt) {
        haunt = arena_alloc(arena, sizeof(*haunt));
        *haunt = (struct haunt){arena_strdup(arena, function), arena_strdup(arena, place.file),
                                place.line, 0};
        address_map_put(arena, &record->haunts, key, haunt);
    }
    haunt->samples++;
}

/** A name is kept only if every sample has it. */
static void agree(struct arena *arena, const struct motion *motion, const char **kept,
                  const char *name)
{
    if (motion->samples == 1 && name)
        *kept = arena_strdup(arena, name);
    else if (!name || (*kept && strcmp(name, *kept) != 0))
        *kept = NULL;
}

static void add_native_sample(struct arena *arena, struct target *target,
                              const struct thread *thread, const struct sample *now,
                              struct record *record)
{
    struct motion *motion = &record->motion;
    struct spin_site wait = spin_site_find(target, thread, now);
    record->has_new_wait |=
        wait.return_address && wait.return_address != record->wait_return.address;
    motion->in_wait_loop += wait.is_in_loop;
    agree(arena, motion, &motion->call, wait.call);
    agree(arena, motion, &motion->wait, wait.function);
}

static bool is_under_extension(const struct thread *thread)
{
    for (size_t i = 0; thread->hosts[0] < thread->native.frames.count && i < thread->hosts[0];
         i++) {
        const struct module *module = thread->native.frames.items[i].module;
        if (!sample_is_system_code(module) &&
            module != thread->native.frames.items[thread->hosts[0]].module &&
            !text_matches_any(module_name(module), "select.* time.* _queue.* _socket.*"))
            return true;
    }
    return false;
}

static void add_sample(struct history *history, struct capture *capture,
                       const struct thread *thread, const struct sample *now, struct record *record)
{
    struct motion *motion = &record->motion;
    bool is_active = has_run(record, now);
    motion->samples++;
    motion->is_uncounted = !now->sleeps && is_asleep(now);
    motion->doing[now->doing]++;
    motion->active += is_active;
    motion->starved += !is_active && !is_asleep(now);
    motion->in_lock_wait += is_lock_wait(&thread->stack.wait);
    motion->in_group_wait += spin_site_awaits_group(&thread->stack.wait);
    motion->idle += thread->stack.idleness != IDLE_NOT;
    record->has_awaited_signal |= thread->stack.wait.kind == WAIT_SIGNAL;
    // Between its naps, an extension may do work that no variable shows.
    bool is_pythons_nap = now->doing == DOING_NAPPING && thread->python.frames.count &&
                          !is_lock_wait(&thread->stack.wait) && !is_under_extension(thread);
    if (is_pythons_nap) {
        record->napping_state = motion->polling++ ? record->napping_state : now->users_state;
        motion->naps_elsewhere |= now->users_state != record->napping_state;
    }
    bool are_both_seen = now->doing != DOING_UNSEEN && record->first.doing != DOING_UNSEEN;
    motion->has_run_python |=
        now->python_frames != record->first.python_frames ||
        (are_both_seen && now->python_return != record->first.python_return) ||
        (is_active && now->is_in_bytecode);
    record->has_new_variables |= now->variables != record->first.variables;
    if (is_active)
        address_map_put(&history->arena, &record->states, now->native_state, record);
    if (!motion->has_run_python)
        add_native_sample(&history->arena, capture->target, thread, now, record);
}

static void add_other_processes(struct busy_trees *trees, int pid, bool has_busy_child,
                                const struct wait_record *wait, struct motion *motion)
{
    bool has_busy_peer = false;
    vector_each (peer, &wait->peers)
        has_busy_peer = has_busy_peer || (peer->pid != pid && busy_tree_at(trees, peer->pid));
    motion->with_busy_peer += has_busy_peer;
    motion->with_busy_child += has_busy_child;
}

void history_add(struct history *history, struct capture *capture,
                 const struct frame *(*place_of)(const struct stack *stack))
{
    int pid = capture->target->pid;
    bool has_busy_child = busy_tree_under(&history->trees, pid);
    vector_each (thread, &capture->threads) {
        if (thread->is_stray)
            continue;
        const struct sample *now = &history->present[thread - capture->threads.items];
        struct record *record = address_map_get(&history->threads, thread->os.tid);
        if (!record) {
            record = arena_alloc(&history->arena, sizeof(*record));
            address_map_put(&history->arena, &history->threads, thread->os.tid, record);
            record->first = record->last = *now;
            record->first_wait = thread->stack.wait;
            record->motion.is_new = history->start;
            record->motion.has_python = thread->python.frames.count;
        }
        if (!history->start) {
            set_wires(history, capture, thread, record);
            continue;
        }
        add_sample(history, capture, thread, now, record);
        add_other_processes(&history->trees, pid, has_busy_child, &thread->stack.wait,
                            &record->motion);
        const struct frame *place = place_of(&thread->stack);
        if (place)
            add_haunt(&history->arena, record, place);
        record->last = *now;
    }
    busy_trees_end_moment(&history->trees);
    history->samples += history->start != 0;
    history->start = history->start ? history->start : process_now_ms();
}

static int compare_haunts(const void *left, const void *right)
{
    const struct haunt *a = left, *b = right;
    if (a->samples != b->samples)
        return a->samples > b->samples ? -1 : 1;
    return a->line != b->line ? a->line - b->line : strcmp(a->function, b->function);
}

static bool is_same_batch(const struct wait_record *a, const struct wait_record *b)
{
    return a->kind == WAIT_WORKER && b->kind == WAIT_WORKER && a->object == b->object &&
           a->holder_pid == b->holder_pid && a->batch == b->batch;
}

static struct motion *conclude(struct snapshot *snapshot, const struct record *record)
{
    struct motion *motion = arena_copy(&snapshot->arena, &record->motion, sizeof(*motion));
    motion->states = record->states.count;
    motion->into_python = tripwire_read(&record->python_entry) == PASSAGE_SEEN
                              ? PASSAGE_SEEN
                              : tripwire_read(&record->python_return);
    motion->out_of_wait = record->wait_return.address && record->has_new_wait
                              ? PASSAGE_SEEN
                              : tripwire_read(&record->wait_return);
    // Another thread can rebind a variable too, so this is the lesser evidence.
    motion->has_run_python |=
        motion->into_python == PASSAGE_UNKNOWN && motion->active && record->has_new_variables;
    motion->call = arena_strdup(&snapshot->arena, motion->has_run_python ? NULL : motion->call);
    motion->wait = arena_strdup(&snapshot->arena, motion->has_run_python ? NULL : motion->wait);
    for (size_t i = 0; i < record->haunts.capacity; i++) {
        const struct haunt *haunt = record->haunts.entries[i].value;
        if (haunt)
            *vector_push(&snapshot->arena, &motion->haunts) = (struct haunt){
                arena_strdup(&snapshot->arena, haunt->function),
                arena_strdup(&snapshot->arena, haunt->file), haunt->line, haunt->samples};
    }
    vector_sort(&motion->haunts, compare_haunts);
    return motion;
}

static bool is_light(const struct record *record, double seconds)
{
    return (double)(record->last.time_used - record->first.time_used) <
           LIGHT_SHARE * seconds * 1e9 + (double)STOP_COST_NS * record->motion.samples / 4;
}

/** On a loaded machine, one that works may be napping at most samples. */
static bool has_working_thread(const struct history *history, double seconds)
{
    for (size_t i = 0; i < history->threads.capacity; i++) {
        const struct record *record = history->threads.entries[i].value;
        if (record && record->motion.has_run_python &&
            (record->motion.polling < record->motion.samples / 2 || !is_light(record, seconds)))
            return true;
    }
    return false;
}

void history_conclude(const struct history *history, struct capture *capture, double seconds)
{
    bool may_notify = has_working_thread(history, seconds);
    vector_each (thread, &capture->threads) {
        const struct record *record = address_map_get(&history->threads, thread->os.tid);
        if (!record || thread->is_stray)
            continue;
        struct motion *motion = conclude(capture->snapshot, record);
        motion->seconds = seconds;
        motion->is_light = is_light(record, seconds);
        motion->awaits_one_batch = is_same_batch(&record->first_wait, &thread->stack.wait);
        // A timed wait on an Event or the like is no polling if a thread that works may be ending
        // it.
        motion->naps_elsewhere |= may_notify && record->has_awaited_signal;
        thread->stack.motion = motion;
    }
}

void history_deinit(struct history *history)
{
    for (size_t i = 0; i < history->threads.capacity; i++) {
        const struct record *record = history->threads.entries[i].value;
        if (!record)
            continue;
        tripwire_deinit(&record->python_return);
        tripwire_deinit(&record->python_entry);
        tripwire_deinit(&record->wait_return);
    }
    arena_deinit(&history->trees.arena);
    arena_deinit(&history->arena);
}
