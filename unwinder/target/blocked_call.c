#include "unwinder/target/blocked_call.h"

#include <errno.h>
#include <linux/futex.h>
#include <poll.h>

/** The kernel's own results for a call that it will start again. */
enum { RESTART_FIRST = 512, RESTART_LAST = 516 };
enum { MAX_POLLED = 1 << 16 };

static bool was_interrupted(const struct arch *arch, const struct target_thread *thread,
                            const struct blocked_call *call)
{
    // A thread that was not stopped has no result. Nor has one whose kernel forgets its call.
    if (!arch->system_call.name || !registers_have(&thread->registers, arch->result_register))
        return true;
    int64_t result = (int64_t)thread->registers.value[arch->result_register];
    // A signal or a debugger ends a long write with the count so far.
    if (result > 0)
        return (call->kind == CALL_WRITE || call->kind == CALL_SEND) &&
               (uint64_t)result < call->arguments[2];
    return result == -EINTR || (-result >= RESTART_FIRST && -result <= RESTART_LAST) ||
           call->kind == CALL_YIELD;
}

static bool fits_futex(struct target *target, const uint64_t *arguments)
{
    uint64_t word;
    uint32_t operation = (uint32_t)arguments[1] & FUTEX_CMD_MASK;
    return (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET) && arguments[3] &&
           target_read_integer(target, arguments[0], 4, &word) && word == (uint32_t)arguments[2];
}

static bool fits_poll(struct target *target, const uint64_t *arguments)
{
    const int events = POLLIN | POLLPRI | POLLOUT | POLLERR | POLLHUP | POLLRDHUP;
    struct pollfd entry;
    if (!arguments[1] || arguments[1] > MAX_POLLED)
        return false;
    for (uint64_t i = 0; i < arguments[1]; i++)
        if (!target_read(target, arguments[0] + i * sizeof(entry), &entry, sizeof(entry)) ||
            entry.fd < -1 || (entry.fd >= 0 && (!entry.events || entry.events & ~events)))
            return false;
    return true;
}

bool blocked_call_of(struct target *target, const struct target_thread *thread,
                     struct blocked_call *ret)
{
    const struct arch *arch = target->arch;
    const struct call_type *type = calls_by_number(arch, thread->system_call);
    if (!type)
        return false;
    for (size_t i = 0; i < COUNT_OF(ret->arguments); i++)
        ret->arguments[i] = thread->registers.value[arch->system_call_registers[i]];
    // Once a thread has been stopped, these calls go on under one number, with their arguments.
    if (type->kind == CALL_RESUMED && fits_futex(target, ret->arguments))
        type = calls_by_name("futex");
    else if (type->kind == CALL_RESUMED && fits_poll(target, ret->arguments))
        type = calls_by_name("poll");
    ret->kind = type->kind;
    ret->name = type->name;
    return was_interrupted(arch, thread, ret);
}
