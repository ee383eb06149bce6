#include "unwinder/waits/locks/releasers.h"

#include <signal.h>

#include "unwinder/cpython/reach.h"
#include "unwinder/target/proc/procfs.h"

enum fate { FATE_UNKNOWN, FATE_BEING_WALKED, FATE_MAY_RUN, FATE_STUCK };

/** NULL if there is none, or if it is a task. */
static const struct thread *blocker_of(const struct thread *thread)
{
    const struct stack *blocker = wait_blocker(&thread->stack.wait);
    return blocker && blocker->kind == STACK_THREAD ? thread_of_stack(blocker) : NULL;
}

/** A thread is stuck if its waits, none with a timeout, lead into a cycle. */
static bool find_fates(const struct capture *capture, uint8_t *fates)
{
    const struct thread *threads = capture->threads.items;
    bool has_stuck = false;
    vector_each (first, &capture->threads) {
        const struct thread *thread = first;
        for (; thread && !fates[thread - threads]; thread = blocker_of(thread))
            fates[thread - threads] = FATE_BEING_WALKED;
        bool is_stuck = thread && fates[thread - threads] != FATE_MAY_RUN;
        for (thread = first; thread && fates[thread - threads] == FATE_BEING_WALKED;
             thread = blocker_of(thread))
            fates[thread - threads] = is_stuck ? FATE_STUCK : FATE_MAY_RUN;
        has_stuck |= is_stuck;
    }
    return has_stuck;
}

/** Threads that wait with no timeout run only if some other Python thread wakes them. */
static bool has_free_thread(const struct capture *capture)
{
    vector_each (thread, &capture->threads)
        if (thread->python.frames.count &&
            (!thread->stack.wait.kind || thread->stack.wait.has_timeout ||
             wait_is_on_outside(&thread->stack.wait)))
            return true;
    return false;
}

/** A thread that can get at a suspended generator may resume it, and so end its block. */
static bool may_release(const struct reach *reach, const struct wait_record *wait)
{
    uint64_t generator = wait->suspended ? wait->suspended->generator : 0;
    return reach_may_release(reach, wait->object) ||
           (generator && (address_map_get(&reach->held, generator) ||
                          address_map_get(&reach->named, generator)));
}

void releasers_find(struct capture *capture)
{
    const struct thread *threads = capture->threads.items;
    AUTO_FREE uint8_t *fates = memory_zeroed(capture->threads.count);
    if (!find_fates(capture, fates) || !has_free_thread(capture))
        return;
    VECTOR(struct wait_record *) waits = {0};
    vector_each (thread, &capture->threads)
        if (fates[thread - threads] == FATE_STUCK && thread->stack.wait.kind == WAIT_LOCK)
            *vector_push(capture->arena, &waits) = &thread->stack.wait;
    struct reach reach = {.py = &capture->python};
    vector_each (thread, &capture->threads) {
        if (!waits.count || fates[thread - threads] == FATE_STUCK)
            continue;
        reach_add_stack(&reach, &thread->python);
        vector_each (wait, &waits)
            if (!(*wait)->releaser && may_release(&reach, *wait))
                (*wait)->releaser = &thread->stack;
    }
    arena_deinit(&reach.arena);
}

/** A core does not say which signals are caught, but the running code may name the call. */
static bool may_have_alarm(struct capture *capture, const struct thread *main)
{
    if (capture->target->is_local_process)
        return procfs_lists_signal(capture->target->pid, "SigCgt", SIGALRM);
    vector_each (frame, &main->python.frames)
        if (code_has_name(&capture->python, frame->code, "alarm setitimer"))
            return true;
    return false;
}

void releasers_find_alarm(struct capture *capture)
{
    vector_each (thread, &capture->threads) {
        struct wait_record *wait = &thread->stack.wait;
        // Python 2's locks, and those of native code, go on waiting after a handler.
        bool is_interruptible =
            wait_is_on_outside(wait) ||
            (cpython_since(&capture->python, 3, 0) &&
             (wait->kind == WAIT_LOCK || wait->kind == WAIT_RLOCK || wait->kind == WAIT_THREAD ||
              wait->kind == WAIT_SEMAPHORE || (wait->kind == WAIT_IMPORT && wait->name)));
        if (thread->os.tid == capture->target->pid && is_interruptible)
            wait->has_alarm = may_have_alarm(capture, thread);
    }
}
