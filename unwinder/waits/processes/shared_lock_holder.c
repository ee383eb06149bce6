#include "unwinder/waits/processes/shared_lock_holder.h"

#include <linux/futex.h>
#include <unistd.h>

#include "unwinder/cpython/object.h"
#include "unwinder/cpython/reach.h"
#include "unwinder/support/text.h"
#include "unwinder/target/live/live.h"
#include "unwinder/target/live/system_call.h"
#include "unwinder/waits/locks/held_locks.h"
#include "unwinder/waits/processes/other_process.h"
#include "unwinder/waits/processes/shared_locks.h"

enum { MAX_RELATIVES = 512, MAX_SEARCHED = 64 };
enum { REST_INTERVAL_US = 1000, MAX_REST_WAIT_US = 200000, HANDOVER_US = 30000 };

/** Where the process has the lock's semaphore; 0 if it has not. */
static uint64_t semaphore_in(const struct target *other, const struct shared_lock *lock)
{
    vector_each (mapping, &other->mappings)
        if (mapping->inode == lock->inode && mapping->path &&
            text_starts_with(mapping->path, "/dev/shm/"))
            return mapping->start;
    return 0;
}

static uint64_t lock_among(struct cpython *py, const struct address_map *objects,
                           uint64_t semaphore)
{
    struct lock_fields fields;
    for (size_t i = 0; i < objects->capacity; i++) {
        uint64_t object = objects->entries[i].key;
        if (objects->entries[i].value && object_word(py, object, 0) == semaphore &&
            shared_locks_read_fields(py, object, &fields))
            return object;
    }
    return 0;
}

/** A fork has the object where the target has it. A process that was spawned has its own. */
static uint64_t lock_object_in(struct other_process *other, const struct shared_lock *lock,
                               uint64_t semaphore)
{
    struct cpython *py = &other->python;
    if (cpython_field(py, lock->object, py->at.object_type) == lock->type &&
        object_word(py, lock->object, 0) == semaphore)
        return lock->object;
    struct reach reach = {.py = py};
    uint64_t object = 0;
    for (size_t i = 0; i < other->threads.count && !object; i++) {
        reach_add_stack(&reach, &other->threads.items[i].python);
        if (!(object = lock_among(py, &reach.held, semaphore)))
            object = lock_among(py, &reach.named, semaphore);
    }
    arena_deinit(&reach.arena);
    return object;
}

struct tally {
    const struct shared_lock *lock;
    struct shared_lock_holder taker;
    size_t takers, searched;
    bool has_gap;      // a process could not be read
    bool has_releaser; // it is passed on by hand, so a count says nothing of the holder
};

static void count_process(struct tally *tally, struct other_process *other, uint64_t semaphore)
{
    struct cpython *py = &other->python;
    struct lock_fields fields;
    uint64_t object = other->threads.count ? lock_object_in(other, tally->lock, semaphore) : 0;
    if (!object || !shared_locks_read_fields(py, object, &fields)) {
        tally->has_gap = true;
        return;
    }
    tally->has_releaser |= fields.count < 0;
    if (fields.count <= 0)
        return;
    tally->takers++;
    tally->taker = (struct shared_lock_holder){.pid = py->target->pid};
    vector_each (thread, &other->threads) {
        if (thread->ident != fields.last_ident)
            continue;
        tally->taker.tid = other_process_tid(other, thread->ident);
        tally->taker.must_release =
            tally->lock->is_recursive || held_locks_in_stack(py, &thread->python, object, NULL);
    }
}

/** Whether the process has the object where the target has, with no count. That is quick to read.
 */
static bool is_idle_copy(struct target *other, const struct shared_lock *lock, uint64_t semaphore)
{
    struct lock_fields fields;
    return target_pointer(other, lock->object + lock->header_size - 8) == lock->type &&
           target_read(other, lock->object + lock->header_size, &fields, sizeof(fields)) &&
           fields.semaphore == semaphore && !fields.count;
}

static void look_in(struct tally *tally, int pid)
{
    struct target *target = live_open_running(pid);
    uint64_t semaphore = semaphore_in(target, tally->lock);
    if (semaphore && !is_idle_copy(target, tally->lock, semaphore) &&
        tally->searched++ < MAX_SEARCHED) {
        struct other_process *other = other_process_read(target);
        count_process(tally, other, semaphore);
        other_process_destroy(other);
        return;
    }
    tally->has_gap |= !target->mappings.count || tally->searched > MAX_SEARCHED;
    target_destroy(target);
}

static bool sleeps_on_shared_futex(const struct target *target, int pid)
{
    struct system_call call;
    return system_call_read(pid, &call) && call.number == target->arch->futex_call &&
           !(system_call_argument(&call, 1) & FUTEX_PRIVATE_FLAG);
}

/** multiprocessing hands a lock only to a process that it starts. */
static bool is_relative(struct neighbours *neighbours, const struct neighbour *self,
                        const struct neighbour *other)
{
    return other != self && !other->has_exited &&
           (other->group == self->group || other->pid == self->parent ||
            (self->parent > 1 && other->parent == self->parent) ||
            neighbours_is_under(neighbours, other->pid, self->pid));
}

static void ask_relatives(struct target *target, struct neighbours *neighbours,
                          const struct shared_lock *lock, struct shared_lock_holder *ret)
{
    *ret = (struct shared_lock_holder){0};
    neighbours_list(neighbours);
    const struct neighbour *self = address_map_get(&neighbours->by_pid, target->pid);
    if (!self || !lock->inode)
        return;
    struct tally tally = {.lock = lock, .has_releaser = lock->is_counted_here};
    struct numbers waiters = {0};
    size_t relatives = 0;
    // In an idle pool all but the holder wait for the lock, so those that wait are read last.
    vector_each (other, &neighbours->list) {
        if (tally.taker.must_release || !is_relative(neighbours, self, other) ||
            relatives++ >= MAX_RELATIVES)
            continue;
        if (sleeps_on_shared_futex(target, other->pid))
            *vector_push(&neighbours->arena, &waiters) = other->pid;
        else
            look_in(&tally, other->pid);
    }
    vector_each (pid, &waiters)
        if (!tally.taker.must_release)
            look_in(&tally, *pid);
    if (tally.taker.must_release || (tally.takers == 1 && !tally.has_releaser))
        *ret = tally.taker;
    ret->none_has_it =
        !tally.takers && !tally.has_releaser && !tally.has_gap && relatives <= MAX_RELATIVES;
}

/** How often the thread has blocked, or -1 if it does not come to rest. It has just been let go. */
static long sleeps_at_rest(int tid)
{
    for (int waited = 0; procfs_state(tid) == 'R'; waited += REST_INTERVAL_US) {
        if (waited >= MAX_REST_WAIT_US)
            return -1;
        usleep(REST_INTERVAL_US);
    }
    return procfs_status_number(tid, "voluntary_ctxt_switches");
}

/** And not by another thread of the target, since that was let go. */
static bool is_still_taken(int pid, const struct shared_lock *lock)
{
    struct target *now = live_open_running(pid);
    uint64_t value;
    bool is_taken = target_read_integer(now, lock->semaphore, 4, &value) && value != 1 &&
                    is_idle_copy(now, lock, lock->semaphore);
    target_destroy(now);
    return is_taken;
}

void shared_lock_holder_find(struct target *target, int waiter, struct neighbours *neighbours,
                             const struct shared_lock *lock, struct shared_lock_holder *ret)
{
    ask_relatives(target, neighbours, lock, ret);
    if (!ret->none_has_it)
        return;
    // A busy lock is often between holders, or changes hands while they are read one by one.
    long sleeps = sleeps_at_rest(waiter);
    bool has_stayed = sleeps >= 0 && is_still_taken(target->pid, lock);
    if (has_stayed) {
        usleep(HANDOVER_US);
        ask_relatives(target, neighbours, lock, ret);
    }
    ret->none_has_it = ret->none_has_it && has_stayed && is_still_taken(target->pid, lock) &&
                       procfs_state(waiter) != 'R' && sleeps_at_rest(waiter) == sleeps;
}
