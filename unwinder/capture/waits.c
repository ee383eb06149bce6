#include "unwinder/capture/waits.h"

#include <linux/futex.h>
#include <string.h>

#include "unwinder/arch/arch.h"
#include "unwinder/capture/collectives.h"
#include "unwinder/capture/data_loader.h"
#include "unwinder/capture/describe.h"
#include "unwinder/capture/gpu_waits.h"
#include "unwinder/capture/python_waits.h"
#include "unwinder/capture/releasers.h"
#include "unwinder/cpython/object_name.h"
#include "unwinder/image/demangle.h"
#include "unwinder/image/symbols.h"

enum { MUTEX_CONTENDED = 2, MUTEX_OWNER = 8, MAX_LIBC_FRAMES = 4 };
enum { THREAD_RECORD_SIZE = 4096, MAX_NAMED_OBJECTS = 256 };

bool waits_futex_of(const struct arch *arch, const struct target_thread *thread, struct futex *ret)
{
    uint64_t arguments[4];
    if (thread->system_call != arch->futex_call && thread->system_call != arch->restart_call)
        return false;
    for (size_t i = 0; i < COUNT_OF(arguments); i++)
        arguments[i] = thread->registers.value[arch->system_call_registers[i]];
    *ret = (struct futex){arguments[0], (uint32_t)arguments[2], arguments[3] != 0};
    uint32_t operation = (uint32_t)arguments[1] & FUTEX_CMD_MASK;
    return operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET;
}

/**
 * Whether the thread sleeps on a futex. If the word has changed, it is about to wake. That test
 * also tells a futex from the other calls that the kernel resumes under one number, such as poll().
 */
static bool sleeps_on_futex(struct target *target, const struct target_thread *thread,
                            struct futex *ret)
{
    uint64_t value;
    return waits_futex_of(target->arch, thread, ret) &&
           target_read_integer(target, ret->address, 4, &value) && value == ret->expected;
}

static const struct thread *thread_numbered(const struct capture *capture, uint64_t tid)
{
    vector_each (thread, &capture->threads)
        if (tid && (uint64_t)thread->os.inner_tid == tid && !thread->is_stray)
            return thread;
    return NULL;
}

static bool is_in_mutex_lock(struct capture *capture, const struct thread *thread)
{
    for (size_t i = 0; i < thread->native.frames.count && i < MAX_LIBC_FRAMES; i++) {
        const char *function = describe_frame(capture, &thread->native.frames.items[i]).function;
        if (function && strstr(function, "pthread_mutex_"))
            return true;
    }
    return false;
}

static uint64_t pthread_of(const struct thread *thread)
{
    return thread->os.pthread || !thread->state ? thread->os.pthread : thread->state->ident;
}

static void read_native_wait(struct capture *capture, struct thread *thread,
                             const struct futex *futex)
{
    struct target *target = capture->target;
    const struct thread *joined = thread_numbered(capture, futex->expected);
    if (joined && futex->address - pthread_of(joined) < THREAD_RECORD_SIZE) {
        thread->stack.wait = (struct blockage){.kind = WAIT_THREAD, .holder = &joined->stack};
    } else if (futex->expected == MUTEX_CONTENDED && is_in_mutex_lock(capture, thread)) {
        uint64_t owner;
        target_read_integer(target, futex->address + MUTEX_OWNER, 4, &owner);
        thread->stack.wait =
            (struct blockage){.kind = WAIT_MUTEX,
                              .object = futex->address,
                              .holder = stack_of_thread(thread_numbered(capture, owner))};
        thread->stack.wait.holder_is_gone = owner && !thread->stack.wait.holder;
    }
}

/** Each object is looked for once, from the frames of its first waiter and of its holder. */
static void name_python_objects(struct capture *capture)
{
    struct cpython *py = &capture->python;
    struct address_map first_waiters = {0};
    vector_each (thread, &capture->threads) {
        struct blockage *wait = &thread->stack.wait;
        if (wait->kind != WAIT_LOCK && wait->kind != WAIT_RLOCK && wait->kind != WAIT_SIGNAL)
            continue;
        const struct blockage *first = address_map_get(&first_waiters, wait->object);
        if (first) {
            wait->name = first->name;
        } else if (wait->object && first_waiters.count < MAX_NAMED_OBJECTS) {
            wait->name = object_name_find(py, &thread->python, wait->object);
            if (!wait->name && wait->holder)
                wait->name =
                    object_name_find(py, &thread_of_stack(wait->holder)->python, wait->object);
            address_map_put(capture->arena, &first_waiters, wait->object, wait);
        }
    }
}

void waits_read(struct capture *capture)
{
    vector_each (thread, &capture->threads) {
        struct futex futex;
        if (!sleeps_on_futex(capture->target, &thread->os, &futex))
            continue;
        read_native_wait(capture, thread, &futex);
        if (!thread->stack.wait.kind && thread->python.frames.count)
            python_waits_read(capture, thread, futex.address);
        thread->stack.wait.has_timeout = thread->stack.wait.kind && futex.has_timeout;
    }
    vector_each (thread, &capture->threads) {
        collectives_read(capture, thread);
        data_loader_read(capture, thread);
    }
    python_waits_find_holders(capture);
    releasers_find(capture);
    name_python_objects(capture);
}

static void find_gil_wait(const struct capture *capture, struct thread *waiter)
{
    waiter->stack.wait = (struct blockage){.kind = WAIT_GIL, .object = waiter->state->gil};
    vector_each (thread, &capture->threads)
        if (thread->stack.gil == GIL_HOLDS && thread->state &&
            thread->state->gil == waiter->state->gil)
            waiter->stack.wait.holder = &thread->stack;
}

static const char *name_of_mutex(struct capture *capture, uint64_t mutex)
{
    struct module *module = modules_file_at(capture->modules, mutex);
    struct symbol variable;
    return module && symbols_variable_at(module, mutex, &variable)
               ? demangle_symbol(capture->arena, variable.name)
               : NULL;
}

void waits_complete(struct capture *capture)
{
    struct address_map first_waiters = {0};
    vector_each (thread, &capture->threads) {
        struct blockage *wait = &thread->stack.wait;
        if (thread->stack.gil == GIL_WAITS)
            find_gil_wait(capture, thread);
        gpu_waits_find(capture, thread);
        collectives_complete(thread);
        if (wait->kind != WAIT_MUTEX)
            continue;
        const struct blockage *first = address_map_get(&first_waiters, wait->object);
        if (first) {
            wait->name = first->name;
        } else if (first_waiters.count < MAX_NAMED_OBJECTS) {
            wait->name = name_of_mutex(capture, wait->object);
            address_map_put(capture->arena, &first_waiters, wait->object, wait);
        }
    }
}
