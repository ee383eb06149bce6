#include "unwinder/waits/waits_futex.h"

#include <linux/futex.h>

bool waits_futex_of(const struct arch *arch, const struct target_thread *thread, struct futex *ret)
{
    uint64_t arguments[4];
    if (thread->system_call != arch->futex_call && thread->system_call != arch->restart_call)
        return false;
    for (size_t i = 0; i < COUNT_OF(arguments); i++)
        arguments[i] = thread->registers.value[arch->system_call_registers[i]];
    *ret = (struct futex){arguments[0], (uint32_t)arguments[2], arguments[3] != 0,
                          arguments[1] & FUTEX_PRIVATE_FLAG};
    uint32_t operation = (uint32_t)arguments[1] & FUTEX_CMD_MASK;
    return operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET;
}

bool waits_futex_sleeps(struct target *target, const struct target_thread *thread,
                        struct futex *ret)
{
    uint64_t value;
    if (!waits_futex_of(target->arch, thread, ret))
        return false;
    // A core leaves out the files that processes share.
    return target_read_integer(target, ret->address, 4, &value)
               ? value == ret->expected
               : !ret->is_private && thread->system_call == target->arch->futex_call;
}
