#include "unwinder/image/instructions.h"

#include <sys/mman.h>

bool instructions_decode(struct target *target, uint64_t address, struct instruction *ret)
{
    uint8_t code[ARCH_LONGEST_INSTRUCTION];
    return arch_decode(code, target_read_some(target, address, code, sizeof(code)), address, ret);
}

bool instructions_inspect(struct target *target, uint64_t address, struct operation *ret)
{
    uint8_t code[ARCH_LONGEST_INSTRUCTION];
    return arch_inspect(code, target_read_some(target, address, code, sizeof(code)), address, ret);
}

bool instructions_follow_system_call(struct target *target, uint64_t address)
{
    uint8_t code[ARCH_SYSTEM_CALL_SIZE];
    return target_read(target, address - sizeof(code), code, sizeof(code)) &&
           arch_ends_in_system_call(code);
}

bool instructions_are_at(const struct target *target, uint64_t address)
{
    const struct mapping *mapping = target_mapping(target, address);
    return mapping && (mapping->protection & PROT_EXEC);
}

bool instructions_call_before(struct target *target, uint64_t address, struct instruction *call)
{
    if (!instructions_are_at(target, address))
        return false;
    // The end of a call may read as a shorter one, so the commonest sizes come first.
    static const size_t sizes[] = {5, 6, 2, 3, 4, 7, 8};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (instructions_decode(target, address - sizes[i], call) &&
            call->kind == INSTRUCTION_CALL && call->size == sizes[i])
            return true;
    return false;
}

uint64_t instructions_slot_of_call(struct target *target, uint64_t return_address)
{
    struct instruction step;
    if (!instructions_call_before(target, return_address, &step))
        return 0;
    if (!step.destination)
        return step.global;
    // A stub may have a landing pad before its jump.
    uint64_t at = step.destination;
    for (int i = 0; i < 2 && instructions_decode(target, at, &step); i++, at += step.size)
        if (step.kind == INSTRUCTION_JUMP)
            return step.global;
    return 0;
}
