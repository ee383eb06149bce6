#include "unwinder/image/cfi.h"

#include <dwarf.h>

#include "unwinder/image/expression.h"
#include "unwinder/image/module_files.h"

static struct cfi_rule expression_rule(struct arena *arena, const Dwarf_Op *ops, size_t count)
{
    return (struct cfi_rule){.kind = CFI_EXPRESSION,
                             .ops = arena_copy(arena, ops, count * sizeof(*ops)),
                             .op_count = count};
}

static struct cfi_rule register_rule(struct arena *arena, const struct arch *arch,
                                     Dwarf_Frame *frame, int number)
{
    Dwarf_Op storage[3], *ops;
    size_t count;
    int column =
        number == REGISTER_PC ? arch_return_column(arch) : arch->registers[number].dwarf_number;
    // The call has overwritten the caller's link register.
    if (number == arch->link_register ||
        dwarf_frame_register(frame, column, storage, &ops, &count) != 0)
        return (struct cfi_rule){.kind = CFI_UNDEFINED};
    if (number == REGISTER_PC && arch->link_register >= 0 && !ops)
        return (struct cfi_rule){.kind = CFI_LINKED};
    // What has no rule goes by the ABI. libdw's own idea of that is wrong on x86-64.
    if (count == 0)
        return (struct cfi_rule){.kind = arch_callee_saved(arch) >> number & 1 ? CFI_SAME
                                                                               : CFI_UNDEFINED};
    // The caller's stack pointer is the CFA unless a rule says otherwise.
    if (number == REGISTER_SP && ops[0].atom == DW_OP_call_frame_cfa && count == 2 &&
        ops[1].atom == DW_OP_stack_value)
        return (struct cfi_rule){.kind = CFI_UNDEFINED};
    if (ops[0].atom == DW_OP_call_frame_cfa && count == 1)
        return (struct cfi_rule){.kind = CFI_SAVED};
    if (ops[0].atom == DW_OP_call_frame_cfa && count == 2 && ops[1].atom == DW_OP_plus_uconst)
        return (struct cfi_rule){.kind = CFI_SAVED, .offset = (int64_t)ops[1].number};
    return expression_rule(arena, ops, count);
}

static bool find_debug_frame(struct module *module, uint64_t address, Dwarf_Frame **ret)
{
    MODULE_READING(module, MODULE_DEBUG, false);
    // Opening the debug information may mean expanding all of it.
    Elf *elf = module_debug_elf(module) ? module->debug_elf : module_elf(module);
    Dwarf_CFI *table =
        module_find_section(elf, ".debug_frame") ? dwarf_getcfi(module_dwarf(module)) : NULL;
    return table && dwarf_cfi_addrframe(table, address, ret) == 0;
}

static bool find_frame(struct module *module, uint64_t address, Dwarf_Frame **ret)
{
    if (module_cfi(module) && dwarf_cfi_addrframe(module->cfi, address, ret) == 0)
        return true;
    uint64_t start, size;
    if (module->cfi && cfi_function_at(module, address + module->bias, &start, &size))
        module_warn_damaged(module, false, "unwind tables");
    return find_debug_frame(module, address, ret);
}

static bool read_row(struct module *module, uint64_t address, struct cfi_row *ret)
{
    struct arena *arena = module->arena;
    const struct arch *arch = module->target->arch;
    AUTO_FREE Dwarf_Frame *frame = NULL;
    Dwarf_Op *ops;
    size_t count;
    *ret = (struct cfi_row){.cfa_register = -1};
    if (!find_frame(module, address - module->bias, &frame) ||
        dwarf_frame_info(frame, NULL, &ret->end, &ret->is_signal) != arch_return_column(arch) ||
        dwarf_frame_cfa(frame, &ops, &count) != 0 || count == 0)
        return false;
    ret->end += module->bias;
    if (count == 1 && ops[0].atom == DW_OP_bregx)
        ret->cfa_register = arch_register_from_dwarf(arch, ops[0].number);
    if (ret->cfa_register >= 0)
        ret->cfa.offset = (int64_t)ops[0].number2;
    else
        ret->cfa = expression_rule(arena, ops, count);
    for (int number = 0; number < arch->register_count; number++)
        ret->rules[number] = register_rule(arena, arch, frame, number);
    return true;
}

bool cfi_row_in(struct module *module, uint64_t address, struct cfi_row *ret)
{
    MODULE_READING(module, MODULE_FILE, false);
    return read_row(module, address, ret);
}

const struct cfi_row *cfi_row_at(struct module *module, uint64_t address)
{
    static struct cfi_row none;
    if (!module)
        return NULL;
    struct cfi_row *known = address_map_get(&module->unwind_rows, address), row;
    if (!known) {
        known = cfi_row_in(module, address, &row) ? arena_copy(module->arena, &row, sizeof(row))
                                                  : &none;
        address_map_put(module->arena, &module->unwind_rows, address, known);
    }
    return known == &none ? NULL : known;
}

static uint64_t relative_at(struct target *target, uint64_t place, uint64_t base)
{
    uint64_t offset;
    target_read_integer(target, place, 4, &offset);
    return base + (int32_t)offset;
}

bool cfi_function_at(struct module *module, uint64_t address, uint64_t *start, uint64_t *size)
{
    // Version 1, and the encodings that every linker uses.
    enum {
        USUAL_HEAD = 0x3b031b01,
        COUNT_AT = 8,
        ROWS_AT = 12,
        ROW_SIZE = 8,
        RECORD_START = 8,
        RECORD_SIZE = 12
    };
    struct target *target = module->target;
    uint64_t index = 0, head, low = 0, high;
    vector_each (segment, &module->segments)
        if (segment->type == PT_GNU_EH_FRAME)
            index = module->bias + segment->address;
    if (!index || !target_read_integer(target, index, 4, &head) || head != USUAL_HEAD ||
        !target_read_integer(target, index + COUNT_AT, 4, &high) || !high)
        return false;
    while (high - low > 1) {
        uint64_t middle = (low + high) / 2;
        *(relative_at(target, index + ROWS_AT + middle * ROW_SIZE, index) <= address ? &low
                                                                                     : &high) =
            middle;
    }
    uint64_t row = index + ROWS_AT + low * ROW_SIZE, record = relative_at(target, row + 4, index);
    *start = relative_at(target, row, index);
    return relative_at(target, record + RECORD_START, record + RECORD_START) == *start &&
           target_read_integer(target, record + RECORD_SIZE, 4, size) && address - *start < *size;
}

static bool apply_rule(const struct expression_context *context, const struct cfi_rule *rule,
                       int number, uint64_t *ret)
{
    bool is_value = false;
    switch (rule->kind) {
    case CFI_LINKED:
    case CFI_SAME:
        number = rule->kind == CFI_LINKED ? context->target->arch->link_register : number;
        *ret = context->registers->value[number];
        return registers_have(context->registers, number);
    case CFI_SAVED:
        return target_read_integer(context->target, context->cfa + rule->offset, 8, ret);
    case CFI_EXPRESSION:
        return expression_evaluate(context, rule->ops, rule->op_count, ret, &is_value) &&
               (is_value || target_read_integer(context->target, *ret, 8, ret));
    default:
        return false;
    }
}

bool cfi_step(struct target *target, const struct cfi_row *row, const struct registers *frame,
              uint64_t *cfa, struct registers *caller)
{
    struct expression_context context = {.target = target, .registers = frame};
    bool is_value;
    if (registers_have(frame, row->cfa_register))
        context.cfa = frame->value[row->cfa_register] + row->cfa.offset;
    else if (!expression_evaluate(&context, row->cfa.ops, row->cfa.op_count, &context.cfa,
                                  &is_value))
        return false;
    *cfa = context.cfa;
    *caller = (struct registers){0};
    registers_set(caller, REGISTER_SP, context.cfa);
    for (int number = 0; number < target->arch->register_count; number++) {
        uint64_t value;
        if (apply_rule(&context, &row->rules[number], number, &value))
            registers_set(caller, number, value);
    }
    caller->value[REGISTER_PC] = target_strip_signature(target, caller->value[REGISTER_PC]);
    return true;
}
