#include "unwinder/image/instructions.h"

#include <sys/mman.h>

bool instructions_decode(struct target *target, uint64_t address, struct instruction *ret)
{
    uint8_t code[INSTRUCTION_MAX_SIZE];
    return target->arch->decode(code, target_read_some(target, address, code, sizeof(code)),
                                address, ret);
}

bool instructions_inspect(struct target *target, uint64_t address, struct operation *ret)
{
    uint8_t code[INSTRUCTION_MAX_SIZE];
    return target->arch->inspect(code, target_read_some(target, address, code, sizeof(code)),
                                 address, ret);
}

bool instructions_follow_system_call(struct target *target, uint64_t address)
{
    uint8_t code[INSTRUCTION_MAX_SIZE];
    size_t size = strlen(target->arch->system_call_code);
    return target_read(target, address - size, code, size) &&
           memcmp(code, target->arch->system_call_code, size) == 0;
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
    for (const size_t *size = target->arch->call_sizes; *size; size++)
        if (instructions_decode(target, address - *size, call) && call->kind == INSTRUCTION_CALL &&
            call->size == *size)
            return true;
    return false;
}

uint64_t instructions_table_entry_of_call(struct target *target, uint64_t return_address)
{
    struct instruction decoded;
    if (!instructions_call_before(target, return_address, &decoded))
        return 0;
    if (!decoded.destination)
        return decoded.global;
    // A stub may have a landing pad before its jump.
    uint64_t at = decoded.destination;
    for (int i = 0; i < 2 && instructions_decode(target, at, &decoded); i++, at += decoded.size)
        if (decoded.kind == INSTRUCTION_JUMP)
            return decoded.global;
    return 0;
}
