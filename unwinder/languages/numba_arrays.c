#include "unwinder/languages/numba_arrays.h"

#include <dwarf.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "unwinder/image/lines.h"
#include "unwinder/support/text.h"

// Numba's array: two pointers, these, and then the strides.
enum { ARRAY_COUNT = 16, ARRAY_ITEM_SIZE = 24, ARRAY_DATA = 32, ARRAY_SHAPE = 40 };
enum { MAX_RANK = 64, MAX_ITEM_SIZE = 1 << 20, MAX_VARIABLES = 4096 };

/** Only a place in the frame's stack; 0 for any other. */
static uint64_t address_of(const struct native_frame *frame, Dwarf_Die *function,
                           Dwarf_Die *variable)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *place, *base;
    size_t count;
    if (dwarf_getlocation_addr(dwarf_attr(variable, DW_AT_location, &attribute), frame->instruction,
                               &place, &count, 1) != 1 ||
        count != 1)
        return 0;
    uint64_t number = place->atom - DW_OP_breg0;
    if (place->atom == DW_OP_fbreg &&
        dwarf_getlocation(dwarf_attr(function, DW_AT_frame_base, &attribute), &base, &count) == 0 &&
        count == 1)
        number = base->atom - DW_OP_reg0;
    number = arch_register_from_dwarf(frame->module->target->arch, number);
    return registers_have(&frame->registers, number)
               ? frame->registers.value[number] + place->number
               : 0;
}

/** `type` is "array(float64, 2d, C) (...)", perhaps with words before it. */
static bool describe_array(struct target *target, const char *type, uint64_t array,
                           struct buffer *out)
{
    const char *dtype = strstr(type, "array(");
    const char *comma = dtype ? strchr(dtype, ',') : NULL;
    if (!comma || !text_matches_any(type, "array(* readonly* unaligned*"))
        return false;
    dtype += strlen("array(");
    char *after;
    unsigned long rank = strtoul(comma + 1, &after, 10);
    uint64_t item_size = target_pointer(target, array + ARRAY_ITEM_SIZE), count = 1;
    if (*after != 'd' || rank > MAX_RANK || !item_size || item_size > MAX_ITEM_SIZE ||
        !target_mapping(target, target_pointer(target, array + ARRAY_DATA)))
        return false;
    buffer_puts(out, "<array dtype=");
    AUTO_FREE char *name = memory_printf("%.*s", (int)(comma - dtype), dtype);
    text_append_escaped(out, name);
    buffer_puts(out, " shape=(");
    for (unsigned long axis = 0; axis < rank; axis++) {
        uint64_t extent = target_pointer(target, array + ARRAY_SHAPE + 8 * axis);
        if (__builtin_mul_overflow(count, extent, &count))
            return false;
        buffer_printf(out, "%s%" PRIu64, axis ? ", " : "", extent);
    }
    buffer_puts(out, rank == 1 ? ",)>" : ")>");
    return count && count == target_pointer(target, array + ARRAY_COUNT);
}

static void read_arrays(struct arena *arena, struct frame *frame, int depth)
{
    const struct native_frame *native = frame->native;
    struct target *target = native->module->target;
    struct function_scopes scopes;
    Dwarf_Die variable, type;
    lines_scopes_at(native->module, native->instruction, &scopes);
    if ((size_t)depth >= scopes.count ||
        dwarf_child(&scopes.functions[scopes.count - 1 - depth], &variable) != 0)
        return;
    int visited = 0;
    do {
        Dwarf_Attribute attribute;
        const char *name = dwarf_diename(&variable);
        uint64_t address = address_of(native, &scopes.functions[0], &variable);
        AUTO_BUFFER struct buffer text = {0};
        // Numba's own temporaries and renamed copies have "$" or "." in their names.
        if (name && address && !strpbrk(name, "$.") &&
            dwarf_formref_die(dwarf_attr_integrate(&variable, DW_AT_type, &attribute), &type) &&
            dwarf_diename(&type) && describe_array(target, dwarf_diename(&type), address, &text))
            *vector_push(arena, &frame->locals) = (struct local){
                .name = arena_strdup(arena, name), .text = arena_strdup(arena, text.data)};
    } while (++visited < MAX_VARIABLES && dwarf_siblingof(&variable, &variable) == 0);
}

void numba_arrays_read(struct arena *arena, struct frame *frame, int depth)
{
    MODULE_READING(frame->native->module, MODULE_DEBUG, );
    read_arrays(arena, frame, depth);
}
