#include "unwinder/waits/waits.h"

#include <string.h>

#include "unwinder/cpython/repr/object_name.h"
#include "unwinder/image/demangle.h"
#include "unwinder/image/symbols.h"
#include "unwinder/support/text.h"
#include "unwinder/waits/activity.h"
#include "unwinder/waits/collectives.h"
#include "unwinder/waits/fork_waits.h"
#include "unwinder/waits/gpu_waits.h"
#include "unwinder/waits/idle_threads.h"
#include "unwinder/waits/locks/lock_holders.h"
#include "unwinder/waits/locks/releasers.h"
#include "unwinder/waits/mpi_calls.h"
#include "unwinder/waits/native_waits.h"
#include "unwinder/waits/once_waits.h"
#include "unwinder/waits/pool_threads.h"
#include "unwinder/waits/processes/call_waits.h"
#include "unwinder/waits/processes/data_loader.h"
#include "unwinder/waits/processes/peers.h"
#include "unwinder/waits/processes/shared_locks.h"
#include "unwinder/waits/processes/wait_clues.h"
#include "unwinder/waits/python_waits.h"
#include "unwinder/waits/world_waits.h"

enum { MAX_NAMED_OBJECTS = 256 };

static void read_futex_wait(struct capture *capture, struct thread *thread)
{
    struct wait_record *wait = &thread->stack.wait;
    struct futex futex;
    // As the GIL is handed over, its holder can wait for the GIL's own mutex, which a waiter has.
    if (!waits_futex_sleeps(capture->target, &thread->os, &futex) ||
        activity_is_in_gil(&capture->python, thread, futex.address))
        return;
    native_waits_read(capture, thread, &futex);
    if (!wait->kind)
        once_waits_read(capture, thread, &futex);
    if (!wait->kind && thread->python.frames.count && !futex.is_private)
        shared_locks_read(capture, thread, futex.address);
    if (!wait->kind && thread->python.frames.count)
        python_waits_read(capture, thread, futex.address);
    // The pools of native libraries wait so all their lives, but not with the GIL.
    if (!wait->kind && thread->stack.gil == GIL_HOLDS)
        native_waits_read_notification(capture, thread, &futex);
    wait->has_timeout = wait->kind && futex.has_timeout;
}

/** The Python object that is waited on; or 0. */
static uint64_t python_object_of(const struct wait_record *wait)
{
    if (wait->clues)
        return wait->clues->owner;
    // A stream that was opened on a descriptor has no name of its own.
    if (wait->kind == WAIT_MUTEX)
        return wait->type && !wait->name ? wait->object : 0;
    return wait->kind == WAIT_LOCK || wait->kind == WAIT_RLOCK || wait->kind == WAIT_SIGNAL
               ? wait->object
               : 0;
}

static const char *name_python_object(struct cpython *py, const struct thread *thread,
                                      uint64_t object)
{
    // multiprocessing's locks have the methods of the object in this attribute.
    static const char inner[] = "._semlock";
    const struct stack *holder = thread->stack.wait.holder;
    const char *name = object_name_find(py, &thread->python, object);
    if (!name && holder)
        name = object_name_find(py, &thread_of_stack(holder)->python, object);
    return name && text_ends_with(name, inner)
               ? arena_copy(py->arena, name, strlen(name) - strlen(inner))
               : name;
}

/** Each object is looked for once, from the frames of its first waiter and of its holder. */
static void name_python_objects(struct capture *capture)
{
    struct address_map first_waiters = {0};
    vector_each (thread, &capture->threads) {
        struct wait_record *wait = &thread->stack.wait;
        uint64_t object = python_object_of(wait);
        const struct wait_record *first = object ? address_map_get(&first_waiters, object) : NULL;
        if (first) {
            wait->name = first->name;
        } else if (object && first_waiters.count < MAX_NAMED_OBJECTS) {
            wait->name = name_python_object(&capture->python, thread, object);
            address_map_put(capture->arena, &first_waiters, object, wait);
        }
    }
}

void waits_read(struct capture *capture)
{
    vector_each (thread, &capture->threads)
        read_futex_wait(capture, thread);
    world_waits_read(capture);
    call_waits_read(capture);
    vector_each (thread, &capture->threads) {
        collectives_read(capture, thread);
        mpi_calls_read(capture, thread);
        data_loader_read(capture, thread);
    }
    lock_holders_find(capture);
    fork_waits_mark(capture);
    releasers_find(capture);
    releasers_find_alarm(capture);
    name_python_objects(capture);
}

static void find_gil_wait(const struct capture *capture, struct thread *waiter)
{
    waiter->stack.wait = (struct wait_record){.kind = WAIT_GIL, .object = waiter->state->gil};
    vector_each (thread, &capture->threads)
        if (thread->stack.gil == GIL_HOLDS && thread->state &&
            thread->state->gil == waiter->state->gil)
            waiter->stack.wait.holder = &thread->stack;
}

static const char *name_of_variable(struct capture *capture, uint64_t address)
{
    static const char guard[] = "guard variable for ";
    struct module *module = modules_file_at(capture->modules, address);
    struct symbol variable;
    if (!module || !symbols_variable_at(module, address, &variable))
        return NULL;
    const char *name = demangle_symbol(capture->arena, variable.name);
    return text_starts_with(name, guard) ? name + strlen(guard) : name;
}

void waits_look_outside(struct capture *capture)
{
    peers_find(capture);
    fork_waits_find_holders(capture);
}

void waits_complete(struct capture *capture)
{
    struct address_map first_waiters = {0};
    vector_each (thread, &capture->threads) {
        struct wait_record *wait = &thread->stack.wait;
        if (thread->stack.gil == GIL_WAITS)
            find_gil_wait(capture, thread);
        gpu_waits_find(capture, thread);
        collectives_complete(thread);
        if ((wait->kind != WAIT_MUTEX && wait->kind != WAIT_ONCE) || wait->name)
            continue;
        const struct wait_record *first = address_map_get(&first_waiters, wait->object);
        if (first) {
            wait->name = first->name;
        } else if (first_waiters.count < MAX_NAMED_OBJECTS) {
            wait->name = name_of_variable(capture, wait->object);
            address_map_put(capture->arena, &first_waiters, wait->object, wait);
        }
    }
    idle_threads_find(capture);
    pool_threads_link(capture);
    if (!capture->target->is_debuggers_stop || !capture->target->is_local_process)
        waits_look_outside(capture);
}
