#include "unwinder/faults/operand.h"

#include "unwinder/image/instructions.h"
#include "unwinder/image/symbols.h"

enum { MAX_FUNCTION_SIZE = 256 * 1024, MAX_SUM_DISTANCE = 64 };

bool operand_address(const struct memory_operand *operand, const struct registers *registers,
                     uint64_t *ret)
{
    *ret = operand->displacement;
    if (operand->base >= 0)
        *ret += registers->value[operand->base];
    if (operand->index >= 0)
        *ret +=
            (uint64_t)instruction_index(operand, registers->value[operand->index]) * operand->scale;
    return operand->is_plain && (operand->base < 0 || registers_have(registers, operand->base)) &&
           (operand->index < 0 || registers_have(registers, operand->index));
}

static uint64_t bit_of(int number)
{
    return number < 0 ? 0 : 1UL << number;
}

/** What the straight code before the fault added into `sum`, if that is still at hand; else 0. */
static uint64_t addend_of(struct target *target, const struct native_frame *frame, int sum)
{
    const struct registers *registers = &frame->registers;
    uint64_t pc = registers->value[REGISTER_PC], inputs = 0, addend = 0, place, at;
    struct symbol function;
    if (!frame->module || !symbols_at(frame->module, pc, &function) ||
        pc - function.address > MAX_FUNCTION_SIZE)
        return 0;
    struct operation decoded;
    for (at = function.address; at < pc && instructions_inspect(target, at, &decoded);
         at += decoded.size) {
        const struct memory_operand *loaded = decoded.operands;
        if (decoded.added_to == sum && pc - at < MAX_SUM_DISTANCE) {
            inputs = decoded.addend >= 0 ? bit_of(decoded.addend)
                                         : bit_of(loaded->base) | bit_of(loaded->index);
            addend = decoded.addend >= 0                          ? registers->value[decoded.addend]
                     : operand_address(loaded, registers, &place) ? target_pointer(target, place)
                                                                  : 0;
        } else if (decoded.branches || decoded.changes & bit_of(sum)) {
            addend = 0;
        }
        if (decoded.changes & inputs)
            addend = 0;
    }
    return at == pc ? addend : 0;
}

/** A compiler may add the index to the base first, and leave a wild pointer in the operand. */
static void find_sum(struct target *target, const struct native_frame *frame, int sum,
                     struct access *access)
{
    int64_t size = (int64_t)access->size;
    if (!size || target_mapping(target, access->base))
        return;
    uint64_t base = addend_of(target, frame, sum);
    int64_t distance = (int64_t)(access->address - base);
    if (!target_mapping(target, base) || distance % size)
        return;
    access->is_summed = true;
    access->base = base;
    access->index = distance / size;
}

struct access operand_read(struct target *target, const struct native_frame *frame,
                           const struct memory_operand *operand)
{
    const struct registers *registers = &frame->registers;
    struct access access = {.size = operand->size,
                            .writes = operand->writes,
                            .displacement = operand->displacement,
                            .scale = operand->scale};
    bool has_address = operand_address(operand, registers, &access.address);
    if (operand->index >= 0) {
        access.index_register = target->arch->registers[operand->index].name;
        access.index = instruction_index(operand, registers->value[operand->index]);
    }
    if (operand->base >= 0) {
        access.base_register = target->arch->registers[operand->base].name;
        access.base = registers->value[operand->base];
    }
    if (operand->base >= 0 && has_address)
        find_sum(target, frame, operand->base, &access);
    return access;
}
