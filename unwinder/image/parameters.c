#include "unwinder/image/parameters.h"

#include <dwarf.h>
#include <string.h>

#include "unwinder/image/expression.h"
#include "unwinder/image/lines.h"

enum { MAX_ENTRIES = 256 };

bool parameters_take_type(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), die) &&
           dwarf_peel_type(die, die) == 0;
}

static bool points_to(Dwarf_Die die, const char *tag)
{
    return parameters_take_type(&die) && dwarf_tag(&die) == DW_TAG_pointer_type &&
           parameters_take_type(&die) && dwarf_diename(&die) &&
           strcmp(dwarf_diename(&die), tag) == 0;
}

bool parameters_evaluate(const struct native_frame *frame, Dwarf_Die *die, unsigned name,
                         uint64_t base, uint64_t *ret, bool *is_value)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *ops;
    size_t count;
    if (dwarf_getlocation_addr(dwarf_attr(die, name, &attribute),
                               frame->instruction - frame->module->bias, &ops, &count, 1) != 1 ||
        !count)
        return false;
    Dwarf_Op single = *ops;
    if (count == 1 && single.atom == DW_OP_fbreg) {
        *ret = base + single.number;
        *is_value = false;
        return base;
    }
    if (single.atom >= DW_OP_reg0 && single.atom <= DW_OP_reg31)
        single = (Dwarf_Op){.atom = DW_OP_regx, .number = single.atom - DW_OP_reg0};
    return expression_evaluate(
        &(struct expression_context){frame->module->target, &frame->registers, frame->cfa},
        count == 1 ? &single : ops, count, ret, is_value);
}

size_t parameters_pointing_to(const struct native_frame *frame, const char *tag, uint64_t *ret,
                              size_t limit)
{
    struct function_scopes scopes;
    lines_scopes_at(frame->module, frame->instruction, &scopes);
    MODULE_READING(frame->module, MODULE_DEBUG, 0);
    uint64_t base = 0, value;
    size_t count = 0;
    bool is_value;
    if (scopes.count &&
        !parameters_evaluate(frame, scopes.functions, DW_AT_frame_base, 0, &base, &is_value))
        base = 0;
    for (size_t i = 0; i < scopes.count; i++) {
        Dwarf_Die die;
        bool has_entry = dwarf_child(&scopes.functions[i], &die) == 0;
        for (int visited = 0; has_entry && visited < MAX_ENTRIES && count < limit; visited++) {
            if (dwarf_tag(&die) == DW_TAG_formal_parameter && points_to(die, tag) &&
                parameters_evaluate(frame, &die, DW_AT_location, base, &value, &is_value))
                ret[count++] = is_value ? value : target_pointer(frame->module->target, value);
            has_entry = dwarf_siblingof(&die, &die) == 0;
        }
    }
    return count;
}
