#include "unwinder/capture/shared_locks.h"

#include <linux/futex.h>
#include <string.h>

#include "unwinder/capture/held_locks.h"
#include "unwinder/capture/library_waits.h"
#include "unwinder/capture/other_process.h"
#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/object.h"
#include "unwinder/cpython/reach.h"
#include "unwinder/support/text.h"
#include "unwinder/target/live.h"
#include "unwinder/target/system_call.h"

enum { MAX_LOCKING_FRAMES = 12, MAX_RELATIVES = 512, MAX_SEARCHED = 64 };

/** What follows a SemLock's header, in every version. No installed header declares it. */
struct lock_fields {
    uint64_t semaphore;
    uint64_t last_ident; // of the thread that last took it in this process
    int32_t count;       // this process's acquisitions, less its releases
    int32_t max_value;
    int32_t is_plain; // and not an RLock
};

static bool read_fields(struct cpython *py, uint64_t object, struct lock_fields *ret)
{
    const struct object_type *type = object_type_of(py, object);
    return type && strcmp(type->name, "_multiprocessing.SemLock") == 0 &&
           target_read(py->target, object + py->at.object_sizeof, ret, sizeof(*ret));
}

static uint64_t find_lock_object(struct cpython *py, const struct thread *thread, uint64_t futex,
                                 struct lock_fields *ret)
{
    uint64_t word;
    for (size_t i = 0;
         i < thread->native.frames.count && i < MAX_LOCKING_FRAMES && i <= thread->hosts[0]; i++)
        for (size_t at = 0;
             stack_next_word(py->target, &thread->native.frames.items[i], &at, &word);)
            if (word % 8 == 0 && target_mapping(py->target, word) &&
                object_word(py, word, 0) == futex && read_fields(py, word, ret))
                return word;
    return 0;
}

static void find_holder_here(struct capture *capture, const struct lock_fields *fields,
                             uint64_t object, struct blockage *wait)
{
    vector_each (thread, &capture->threads)
        if (thread->state && thread->state->ident == fields->last_ident &&
            (!fields->is_plain ||
             held_locks_in_stack(&capture->python, &thread->python, object, NULL)))
            wait->holder = &thread->stack;
}

void shared_locks_read(struct capture *capture, struct thread *thread, uint64_t futex)
{
    struct cpython *py = &capture->python;
    const struct mapping *mapping = target_mapping(py->target, futex);
    struct lock_fields fields;
    uint64_t object = mapping && mapping->path && mapping->start == futex
                          ? find_lock_object(py, thread, futex, &fields)
                          : 0;
    if (!object)
        return;
    struct wait_clues *clues = arena_alloc(capture->arena, sizeof(*clues));
    struct blockage *wait = &thread->stack.wait;
    *wait = (struct blockage){.kind = WAIT_SEMAPHORE, .object = futex, .clues = clues};
    clues->owner = library_waits_shared_object(py, &thread->python, &wait->type);
    // A Queue counts its free places in a semaphore, which its readers release.
    if (dict_attribute(py, dict_attribute(py, clues->owner, "_sem"), "_semlock") == object)
        wait->action = ACTION_WRITE;
    if (!clues->owner) {
        clues->owner = object;
        wait->type = !fields.is_plain        ? "multiprocessing.RLock"
                     : fields.max_value == 1 ? "multiprocessing.Lock"
                                             : "multiprocessing.Semaphore";
    }
    if (fields.max_value != 1 || wait->action)
        return;
    wait->action = ACTION_LOCK;
    if (fields.count > 0)
        find_holder_here(capture, &fields, object, wait);
    if (!wait->holder)
        clues->shared_lock =
            (struct shared_lock){.object = object,
                                 .type = cpython_field(py, object, py->at.object_type),
                                 .semaphore = futex,
                                 .inode = mapping->inode,
                                 .header_size = py->at.object_sizeof,
                                 .is_recursive = !fields.is_plain,
                                 .is_counted_here = fields.count};
}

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
            read_fields(py, object, &fields))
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
    if (!object || !read_fields(py, object, &fields)) {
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

/** Reading the interpreter costs far more than this, which settles it for most forks. */
static bool is_idle_fork(struct target *other, const struct shared_lock *lock, uint64_t semaphore)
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
    if (semaphore && !is_idle_fork(target, tally->lock, semaphore) &&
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

void shared_locks_find_holder(struct target *target, struct neighbours *neighbours,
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
