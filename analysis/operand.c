#include "analysis/operand.h"

#include <inttypes.h>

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
        *ret += registers->value[operand->index] * operand->scale;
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
    struct operation step;
    for (at = function.address; at < pc && instructions_inspect(target, at, &step);
         at += step.size) {
        const struct memory_operand *loaded = step.operands;
        if (step.added_to == sum && pc - at < MAX_SUM_DISTANCE) {
            inputs = step.addend >= 0 ? bit_of(step.addend)
                                      : bit_of(loaded->base) | bit_of(loaded->index);
            addend = step.addend >= 0                             ? registers->value[step.addend]
                     : operand_address(loaded, registers, &place) ? target_pointer(target, place)
                                                                  : 0;
        } else if (step.branches || step.changes & bit_of(sum)) {
            addend = 0;
        }
        if (step.changes & inputs)
            addend = 0;
    }
    return at == pc ? addend : 0;
}

/** A compiler may add the index to the base first, and leave a wild pointer in the operand. */
static uint64_t describe_sum(struct target *target, const struct native_frame *frame,
                             const struct memory_operand *operand, uint64_t address,
                             struct buffer *out)
{
    int64_t size = (int64_t)operand->size;
    if (operand->base < 0 || !size || target_mapping(target, frame->registers.value[operand->base]))
        return 0;
    uint64_t base = addend_of(target, frame, operand->base);
    int64_t distance = (int64_t)(address - base);
    if (!target_mapping(target, base) || distance % size)
        return 0;
    buffer_printf(out, "base + %" PRId64 " x %" PRId64 " (base 0x%" PRIx64 ", summed in %s)", size,
                  distance / size, base, target->arch->registers[operand->base].name);
    return base;
}

uint64_t operand_describe(struct target *target, const struct native_frame *frame,
                          const struct memory_operand *operand, struct buffer *out)
{
    const struct registers *registers = &frame->registers;
    uint64_t address;
    operand_address(operand, registers, &address);
    if (operand->size)
        buffer_printf(out, "%zu-byte ", operand->size);
    buffer_printf(out, "%s%s at ", operand->size ? "" : "A vector ",
                  operand->writes ? "write" : "read");
    if (operand->base < 0 && operand->index < 0) {
        buffer_printf(out, "0x%" PRIx64, address);
        return 0;
    }
    uint64_t base = describe_sum(target, frame, operand, address, out);
    if (base)
        return base;

    buffer_puts(out, operand->base >= 0 ? "base" : "0");
    if (operand->index >= 0)
        buffer_printf(out, " + %d x %" PRId64, operand->scale,
                      (int64_t)registers->value[operand->index]);
    if (operand->displacement)
        buffer_printf(out, " %c %" PRId64, operand->displacement < 0 ? '-' : '+',
                      imaxabs(operand->displacement));
    buffer_puts(out, " (");
    if (operand->base >= 0) {
        base = registers->value[operand->base];
        buffer_printf(out, "base %s = 0x%" PRIx64 "%s", target->arch->registers[operand->base].name,
                      base, operand->index >= 0 ? ", " : "");
    }
    if (operand->index >= 0)
        buffer_printf(out, "index in %s", target->arch->registers[operand->index].name);
    buffer_putc(out, ')');
    return base;
}
