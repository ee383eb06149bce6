#include "analysis/hang.h"

#include <inttypes.h>

#include "analysis/place.h"

enum { MAX_SENTENCES = 12, MAX_NAMED_THREADS = 3 };

static void append_thread(const struct thread *thread, struct buffer *out)
{
    buffer_printf(out, "%d", thread->os.tid);
    if (thread->name)
        buffer_printf(out, " (%s)", thread->name);
}

static void append_object(const struct wait *wait, const char *type, struct buffer *out)
{
    if (wait->name)
        buffer_printf(out, "the %s `%s`", type, wait->name);
    else
        buffer_printf(out, "the %s at 0x%" PRIx64, type, wait->object);
}

void hang_append_wait(const struct wait *wait, struct buffer *out)
{
    static const char *const types[] = {
        [WAIT_LOCK] = "lock", [WAIT_RLOCK] = "RLock", [WAIT_MUTEX] = "mutex"};
    switch (wait->kind) {
    case WAIT_GPU:
        buffer_printf(out, "the GPU, in %s", wait->name);
        return;
    case WAIT_SIGNAL:
        append_object(wait, wait->type, out);
        return;
    case WAIT_THREAD:
        buffer_puts(out, wait->holder ? "thread " : "another thread");
        if (wait->holder)
            append_thread(wait->holder, out);
        buffer_puts(out, " to end");
        return;
    case WAIT_GIL:
        buffer_puts(out, "the GIL");
        break;
    case WAIT_IMPORT:
        buffer_puts(out, "the import lock");
        if (wait->name)
            buffer_printf(out, " of `%s`", wait->name);
        break;
    default:
        append_object(wait, types[wait->kind], out);
    }
    if (wait->holder) {
        buffer_puts(out, ", held by thread ");
        append_thread(wait->holder, out);
    } else if (wait->kind != WAIT_GIL) {
        buffer_puts(out, wait->holder_is_gone ? ", held by a thread that is not in this process: "
                                                "it has ended, or was lost in a fork"
                                              : ", whose holder is unknown");
    }
}

static void append_place(const struct thread *thread, struct buffer *out)
{
    const struct frame *frame = place_of_user(thread, NULL);
    if (frame) {
        buffer_puts(out, " in ");
        place_append(frame, out);
    }
}

static bool is_like(const struct thread *a, const struct thread *b)
{
    const struct frame *here = place_of_user(a, NULL), *there = place_of_user(b, NULL);
    return here == there ||
           (here && there && here->file == there->file && here->line == there->line);
}

/** Say what `first` and the threads like it after it wait for, and mark them as told. */
static void append_waiters(const struct snapshot *snapshot, const struct thread *first,
                           bool *is_told, struct buffer *out)
{
    const struct thread *threads = snapshot->threads.items, *end = vector_end(&snapshot->threads);
    const struct wait *wait = &first->wait;
    AUTO_BUFFER struct buffer names = {0};
    size_t count = 0;
    bool is_one_place = true;
    for (const struct thread *thread = first; thread < end; thread++) {
        if (is_told[thread - threads] || thread->wait.kind != wait->kind ||
            thread->wait.object != wait->object || thread->wait.holder != wait->holder ||
            (wait->kind == WAIT_GPU && thread != first))
            continue;
        is_told[thread - threads] = true;
        is_one_place &= is_like(first, thread);
        buffer_puts(&names, count++ ? ", " : "");
        append_thread(thread, &names);
    }
    if (count > MAX_NAMED_THREADS)
        buffer_printf(out, "%zu threads", count);
    else
        buffer_printf(out, "Thread%s %s", count > 1 ? "s" : "", buffer_text(&names));
    if (is_one_place)
        append_place(first, out);
    buffer_puts(out, wait->kind == WAIT_GPU ? " is waiting for "
                     : count > 1            ? " wait for "
                                            : " waits for ");
    hang_append_wait(wait, out);
    if (wait->holder && !wait->holder->wait.kind && place_of_user(wait->holder, NULL)) {
        buffer_puts(out, "; that one is");
        append_place(wait->holder, out);
    }
}

static const struct thread *blocker_of(const struct thread *thread)
{
    return wait_blocker(&thread->wait);
}

/** The wait of the cycle whose lock a thread outside may release; NULL if there is none. */
static const struct wait *way_out_of(const struct thread *first)
{
    const struct wait *way_out = NULL;
    const struct thread *thread = first;
    do {
        // With the GIL caught in the cycle, no other thread runs any Python.
        if (thread->gil == GIL_HOLDS)
            return NULL;
        way_out = thread->wait.releaser ? &thread->wait : way_out;
    } while ((thread = blocker_of(thread)) != first);
    return way_out;
}

static void add_cycle(struct snapshot *snapshot, const struct thread *first, bool *is_told,
                      struct hang *hang)
{
    struct arena *arena = &snapshot->target->arena;
    const struct wait *way_out = way_out_of(first);
    struct deadlock deadlock = {0};
    AUTO_BUFFER struct buffer text = {0};
    const struct thread *thread = first;
    do {
        is_told[thread - snapshot->threads.items] = true;
        *vector_push(arena, &deadlock.threads) = thread;
        buffer_puts(&text, text.size ? "; thread " : way_out ? "Thread " : "Deadlock: thread ");
        append_thread(thread, &text);
        append_place(thread, &text);
        buffer_puts(&text, " waits for ");
        hang_append_wait(&thread->wait, &text);
    } while ((thread = blocker_of(thread)) != first);
    if (way_out) {
        buffer_puts(&text, ". That is a cycle, unless another thread releases ");
        append_object(way_out, "lock", &text);
        buffer_puts(&text, ", as thread ");
        append_thread(way_out->releaser, &text);
        buffer_puts(&text, " may");
    }
    deadlock.sentence = arena_printf(arena, "%s.", text.data);
    if (way_out)
        *vector_push(arena, &hang->sentences) = deadlock.sentence;
    else
        *vector_push(arena, &hang->deadlocks) = deadlock;
}

static void find_cycles(struct snapshot *snapshot, bool *is_told, struct hang *hang)
{
    const struct thread *threads = snapshot->threads.items;
    AUTO_FREE size_t *walk_of = memory_zeroed(snapshot->threads.count * sizeof(size_t));
    for (size_t walk = 1; walk <= snapshot->threads.count; walk++) {
        const struct thread *thread = &threads[walk - 1];
        for (; thread && !walk_of[thread - threads]; thread = blocker_of(thread))
            walk_of[thread - threads] = walk;
        if (thread && walk_of[thread - threads] == walk)
            add_cycle(snapshot, thread, is_told, hang);
    }
}

void hang_explain(struct snapshot *snapshot, bool only_deadlocks, struct hang *ret)
{
    struct arena *arena = &snapshot->target->arena;
    AUTO_FREE bool *is_told = memory_zeroed(snapshot->threads.count);
    *ret = (struct hang){0};
    find_cycles(snapshot, is_told, ret);
    if (only_deadlocks)
        ret->sentences.count = 0;
    size_t untold = 0;
    // Those that idle on an Event or a Queue come last: most are meant to.
    for (int idle = 0; idle <= 1 && !only_deadlocks; idle++) {
        vector_each (thread, &snapshot->threads) {
            if (!thread->wait.kind || is_told[thread - snapshot->threads.items] ||
                (thread->wait.kind == WAIT_SIGNAL) != idle)
                continue;
            if (ret->sentences.count >= MAX_SENTENCES) {
                untold++;
                continue;
            }
            AUTO_BUFFER struct buffer text = {0};
            append_waiters(snapshot, thread, is_told, &text);
            *vector_push(arena, &ret->sentences) = arena_printf(arena, "%s.", text.data);
        }
    }
    if (untold)
        *vector_push(arena, &ret->sentences) =
            arena_printf(arena, "%zu more threads wait: `dump` says for what.", untold);
}
