#include "debugger/symfile/value_types.h"

#include <inttypes.h>

#include "debugger/symfile/dwarf_writer.h"
#include "debugger/symfile/keywords.h"

/** The types that it refers to have been written. */
static void put_type(struct type_writer *writer, const struct shape *shape)
{
    static const struct {
        const char *name;
        int encoding;
    } bases[] = {
        // Of a type with an encoding that it does not know, gdb prints the name for the value.
        [SHAPE_TEXT] = {NULL, DW_ATE_hi_user},
        [SHAPE_INTEGER] = {"python_int", DW_ATE_signed},
        [SHAPE_DOUBLE] = {"python_float", DW_ATE_float},
        [SHAPE_DECIMAL] = {"python_decimal_float", DW_ATE_decimal_float}};
    struct buffer *info = writer->info;
    // gdb 13 aborts if it casts a piece that it has not read yet to another type that is just like
    // its own. So no type here is like another, or like one of C's.
    const char *name = arena_printf(writer->arena, "python_%" PRIx64, shape->hash);
    size_t offset = 0;
    switch (shape->kind) {
    case SHAPE_CHOICE:
        DWARF_PUT(info, DIE_ENUMERATION, .name = name, .size = shape->size);
        vector_each (member, &shape->members)
            DWARF_PUT(info, DIE_ENUMERATOR, .name = member->name, .number = member->number);
        break;
    case SHAPE_ARRAY:
        DWARF_PUT(info, DIE_ARRAY, .name = name, .type = types_write(writer, shape->element));
        DWARF_PUT(info, DIE_LENGTH, .number = shape->length + shape->is_cut - 1);
        break;
    case SHAPE_STRUCT:
        DWARF_PUT(info, DIE_STRUCT, .name = name, .size = shape->size);
        vector_each (member, &shape->members) {
            DWARF_PUT(info, DIE_MEMBER,
                      .name = writer->is_for_cli ? keywords_rename(writer->arena, member->name)
                                                 : member->name,
                      .type = types_write(writer, member->shape), .number = offset);
            offset += member->shape->size;
        }
        break;
    default:
        DWARF_PUT(info, DIE_BASE_TYPE,
                  .name = shape->kind == SHAPE_TEXT ? shape->text : bases[shape->kind].name,
                  .number = bases[shape->kind].encoding, .size = shape->size);
        return;
    }
    buffer_putc(info, DIE_END);
}

size_t types_write(struct type_writer *writer, const struct shape *shape)
{
    size_t *offset = address_map_get(&writer->offsets, shape->hash);
    if (offset)
        return *offset;
    if (shape->kind == SHAPE_ARRAY)
        types_write(writer, shape->element);
    for (size_t i = 0; shape->kind == SHAPE_STRUCT && i < shape->members.count; i++)
        types_write(writer, shape->members.items[i].shape);
    struct buffer *info = writer->info;
    offset = arena_alloc(writer->arena, sizeof(*offset));
    *offset = info->size;
    put_type(writer, shape);
    if (shape->name)
        *offset = DWARF_PUT(info, DIE_TYPEDEF, .name = shape->name, .type = *offset);
    address_map_put(writer->arena, &writer->offsets, shape->hash, offset);
    return *offset;
}
