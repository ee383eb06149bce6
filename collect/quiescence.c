#include "collect/quiescence.h"

#include <linux/futex.h>
#include <string.h>
#include <unistd.h>

#include "unwinder/arch/processors.h"
#include "unwinder/support/process.h"
#include "unwinder/target/live/system_call.h"
#include "unwinder/target/proc/procfs.h"

/** TCP may hold back an acknowledgement for 200 ms, and a small segment until that comes. */
enum { SETTLING_US = 250000 };
enum { RESUMING_MS = 1000, POLL_US = 200, BUSY_NS = 1000000 };

struct sleeper {
    long sleeps; // how often it had blocked
    uint64_t sp;
    bool is_parked;
    bool was_stopped_asleep; // by our hold
};

struct sleepers {
    const struct quiescence *instant;
    struct address_map by_tid;
};

/** How often the thread has blocked, or -1 unless it is in that state. */
static long sleeps_in_state(int tid, char state)
{
    AUTO_BUFFER struct buffer status = {0};
    procfs_read(tid, "status", &status);
    const char *letter = procfs_status_field(&status, "State"),
               *count = procfs_status_field(&status, "voluntary_ctxt_switches");
    return letter[strspn(letter, " \t")] == state && *count ? strtol(count, NULL, 10) : -1;
}

static bool is_parked(const struct system_call *call)
{
    uint32_t operation = (uint32_t)system_call_argument(call, 1),
             command = operation & FUTEX_CMD_MASK;
    return call->number == processors_host()->futex_call && operation & FUTEX_PRIVATE_FLAG &&
           (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) &&
           !system_call_argument(call, 3);
}

static bool read_sleeper(int tid, struct sleeper *ret)
{
    struct system_call call;
    *ret = (struct sleeper){.sleeps = sleeps_in_state(tid, 'S')};
    if (ret->sleeps <= 0 || !system_call_read(tid, &call))
        return false;
    ret->sp = call.registers.value[REGISTER_SP];
    ret->is_parked = is_parked(&call);
    // A thread is in that state a moment before its sleep is counted.
    return sleeps_in_state(tid, 'S') == ret->sleeps;
}

/** On a loaded machine, a thread that we have just let go may be waiting for a turn to lie down. */
static bool await_sleeper(int tid, int64_t deadline, struct sleeper *ret)
{
    uint64_t start = procfs_time_used(tid);
    while (!read_sleeper(tid, ret)) {
        if (process_now_ms() >= deadline || !strchr("RSD", procfs_state(tid)) ||
            procfs_time_used(tid) - start >= BUSY_NS)
            return false;
        usleep(POLL_US);
    }
    return true;
}

static void note_process(struct arena *arena, int pid, int64_t deadline, struct sleepers *ret)
{
    struct sleeper sleeper;
    procfs_each (task, "/proc/%d/task", pid)
        if (await_sleeper(task.number, deadline, &sleeper))
            address_map_put(arena, &ret->by_tid, task.number,
                            arena_copy(arena, &sleeper, sizeof(sleeper)));
}

void quiescence_note(struct arena *arena, struct selected *const *targets, size_t count,
                     bool settles)
{
    struct quiescence *instant = arena_alloc(arena, sizeof(*instant));
    int64_t deadline = settles ? process_now_ms() + RESUMING_MS : 0;
    for (size_t i = 0; i < count; i++) {
        targets[i]->sleepers = arena_alloc(arena, sizeof(struct sleepers));
        targets[i]->sleepers->instant = instant;
        note_process(arena, targets[i]->pid, deadline, targets[i]->sleepers);
    }
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    instant->since = (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
    instant->is_settled = settles && usleep(SETTLING_US) == 0;
}

void quiescence_note_all(struct selection *selection, bool settles)
{
    VECTOR(struct selected *) processes = {0};
    vector_each (target, &selection->targets)
        if (target->pid > 0)
            *vector_push(&selection->arena, &processes) = target;
    if (processes.count > 1)
        quiescence_note(&selection->arena, processes.items, processes.count, settles);
}

void quiescence_check_held(const struct selected *selected, struct target *target)
{
    if (!selected->sleepers)
        return;
    target->copying.is_forbidden = true;
    vector_each (thread, &target->threads) {
        struct sleeper *sleeper = address_map_get(&selected->sleepers->by_tid, thread->tid);
        // Our stop is one more sleep. A thread that had woken by itself would be elsewhere, or
        // would have slept again.
        if (sleeper)
            sleeper->was_stopped_asleep =
                sleeps_in_state(thread->tid, 't') == sleeper->sleeps + 1 &&
                thread->registers.value[REGISTER_SP] == sleeper->sp;
    }
}

/** The other end of a wait is sought after the hold, so the thread must have gone back to sleep. */
static bool sleeps_again(int tid, const struct sleeper *sleeper, int64_t deadline)
{
    // Under `run` it is the tracer that resumes it, a moment after the release.
    while (sleeps_in_state(tid, 't') == sleeper->sleeps + 1 && process_now_ms() < deadline)
        usleep(POLL_US);
    struct sleeper again;
    return await_sleeper(tid, deadline, &again) && again.sleeps == sleeper->sleeps + 2 &&
           again.sp == sleeper->sp;
}

static bool has_slept(const struct stack *stack, const struct sleeper *sleeper, int64_t deadline)
{
    if (!sleeper || stack->progress == PROGRESS_MOVING)
        return false;
    // A thread that a stop would have disturbed was left to sleep on.
    if (!sleeper->was_stopped_asleep)
        return sleeps_in_state(stack->tid, 'S') == sleeper->sleeps;
    return stack->progress == PROGRESS_STUCK || !stack->wait.peers.count ||
           sleeps_again(stack->tid, sleeper, deadline);
}

bool quiescence_apply(const struct selected *selected, struct snapshot *snapshot)
{
    if (!selected->sleepers)
        return false;
    bool lacks_proof = false;
    int64_t deadline = process_now_ms() + RESUMING_MS;
    vector_each (entry, &snapshot->stacks) {
        struct stack *stack = *entry;
        const struct sleeper *sleeper = address_map_get(&selected->sleepers->by_tid, stack->tid);
        stack->quiescence = *selected->sleepers->instant;
        stack->quiescence.has_slept = has_slept(stack, sleeper, deadline);
        stack->quiescence.is_parked = stack->quiescence.has_slept && sleeper->is_parked;
        const struct wait_record *wait = &stack->wait;
        lacks_proof |=
            wait->kind && !wait->has_timeout &&
            (!stack->quiescence.has_slept || (wait->peers.count && !wait->peers_are_complete));
    }
    return lacks_proof;
}
