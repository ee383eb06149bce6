#include "unwinder/image/instructions.h"

#include <sys/mman.h>

enum { MAX_SETUP_SIZE = 48 };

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
    struct arch_code code = target->arch->system_call_code;
    return target_has_code(target, address - code.size, code);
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

static void note_constants(const struct operation *operation, struct code_constants *known)
{
    const struct memory_operand *operand = operation->operands;
    const struct registers before = known->values;
    uint64_t lost = operation->branches ? UINT64_MAX : operation->changes;
    known->values.known &= ~lost;
    known->loaded_from.known &= ~lost;
    int source = operation->source;
    if (operation->copied_to >= 0 && (source < 0 || registers_have(&before, source)))
        registers_set(&known->values, operation->copied_to,
                      operation->constant + (source < 0 ? 0 : before.value[source]));
    if (operation->loaded_to >= 0 && operand->index < 0 && registers_have(&before, operand->base))
        registers_set(&known->loaded_from, operation->loaded_to,
                      before.value[operand->base] + operand->displacement);
}

void instructions_constants_at(struct target *target, uint64_t address, struct code_constants *ret)
{
    // Instructions cannot be read backwards, so try each start that leads there.
    for (uint64_t start = address - MAX_SETUP_SIZE, at = 0; start <= address && at != address;
         start += target->arch->instruction_alignment) {
        struct operation decoded;
        *ret = (struct code_constants){0};
        for (at = start; at < address && instructions_inspect(target, at, &decoded);
             at += decoded.size)
            note_constants(&decoded, ret);
    }
}

/** The table entry through which the call or jump at `address` goes, or 0. */
static uint64_t entry_used_at(struct target *target, uint64_t address,
                              const struct instruction *decoded, const struct code_constants *known)
{
    struct operation operation;
    return !decoded->global && instructions_inspect(target, address, &operation) &&
                   registers_have(&known->loaded_from, operation.source)
               ? known->loaded_from.value[operation.source]
               : decoded->global;
}

uint64_t instructions_table_entry_of_call(struct target *target, uint64_t return_address)
{
    struct instruction decoded;
    struct operation operation;
    struct code_constants known = {0};
    if (!instructions_call_before(target, return_address, &decoded))
        return 0;
    uint64_t at = decoded.destination;
    if (!at) {
        if (!decoded.global)
            instructions_constants_at(target, return_address - decoded.size, &known);
        return entry_used_at(target, return_address - decoded.size, &decoded, &known);
    }
    for (int i = 0; i < target->arch->stub_length && instructions_decode(target, at, &decoded) &&
                    instructions_inspect(target, at, &operation);
         i++, at += decoded.size) {
        if (decoded.kind != INSTRUCTION_OTHER)
            return decoded.kind == INSTRUCTION_JUMP ? entry_used_at(target, at, &decoded, &known)
                                                    : 0;
        note_constants(&operation, &known);
    }
    return 0;
}
