#include "unwinder/waits/processes/shared_locks.h"

#include <string.h>

#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/object.h"
#include "unwinder/cpython/variables.h"
#include "unwinder/waits/locks/held_locks.h"
#include "unwinder/waits/processes/library_waits.h"
#include "unwinder/waits/processes/wait_clues.h"

enum { MAX_LOCKING_FRAMES = 12 };

bool shared_locks_read_fields(struct cpython *py, uint64_t object, struct lock_fields *ret)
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
                object_word(py, word, 0) == futex && shared_locks_read_fields(py, word, ret))
                return word;
    return 0;
}

static void find_holder_here(struct capture *capture, const struct lock_fields *fields,
                             uint64_t object, struct wait_record *wait)
{
    vector_each (thread, &capture->threads)
        if (thread->state && thread->state->ident == fields->last_ident &&
            (!fields->is_plain ||
             held_locks_in_stack(&capture->python, &thread->python, object, NULL)))
            wait->holder = &thread->stack;
}

/** A notify() waits until each sleeper has woken, which one further out on its stack cannot. */
static bool notifies_itself(struct cpython *py, const struct python_stack *stack)
{
    const struct python_frame *inner = stack->frames.items;
    uint64_t condition = stack->frames.count && frames_is_in(inner, "synchronize.py", "notify")
                             ? variables_self(py, inner)
                             : 0;
    vector_each (frame, &stack->frames)
        if (condition && frames_is_in(frame, "synchronize.py", "wait") &&
            variables_self(py, frame) == condition)
            return true;
    return false;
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
    struct wait_record *wait = &thread->stack.wait;
    *wait = (struct wait_record){.kind = WAIT_SEMAPHORE, .object = futex, .clues = clues};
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
    if (notifies_itself(py, &thread->python))
        wait->holder = &thread->stack;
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
