#include "debugger/value_types.h"

#include <inttypes.h>

#include "debugger/dwarf_writer.h"
#include "debugger/keywords.h"

void types_put_abbreviations(struct buffer *out)
{
#define NAMED DW_AT_name, DW_FORM_string
#define TYPED DW_AT_type, DW_FORM_ref4
    // clang-format off
    static const uint8_t abbreviations[] = {
        TYPE_BASE, DW_TAG_base_type, 0, NAMED, DW_AT_encoding, DW_FORM_data1,
            DW_AT_byte_size, DW_FORM_data1, 0, 0,
        TYPE_CHOICE, DW_TAG_enumeration_type, 1, NAMED, DW_AT_byte_size, DW_FORM_data1, 0, 0,
        TYPE_ALTERNATIVE, DW_TAG_enumerator, 0, NAMED, DW_AT_const_value, DW_FORM_sdata, 0, 0,
        TYPE_ARRAY, DW_TAG_array_type, 1, NAMED, TYPED, 0, 0,
        TYPE_LENGTH, DW_TAG_subrange_type, 0, DW_AT_lower_bound, DW_FORM_data1,
            DW_AT_upper_bound, DW_FORM_udata, 0, 0,
        TYPE_STRUCT, DW_TAG_structure_type, 1, NAMED, DW_AT_byte_size, DW_FORM_udata, 0, 0,
        TYPE_MEMBER, DW_TAG_member, 0, NAMED, TYPED, DW_AT_data_member_location, DW_FORM_udata, 0, 0,
        TYPE_ALIAS, DW_TAG_typedef, 0, NAMED, TYPED, 0, 0,
    };
    // clang-format on
    buffer_append(out, abbreviations, sizeof(abbreviations));
}

static void put_base(struct buffer *info, const char *name, int encoding, size_t size)
{
    buffer_putc(info, TYPE_BASE);
    dwarf_writer_name(info, name);
    buffer_putc(info, encoding);
    buffer_putc(info, (int)size);
}

/**
 * gdb 13 aborts if it casts a piece that it has not read yet to another type that is just like its
 * own. So no type here is like another, or like one of C's.
 */
static void start_type(struct buffer *info, enum type_entry entry, const struct shape *shape)
{
    buffer_putc(info, entry);
    buffer_printf(info, "python_%" PRIx64, shape->hash);
    buffer_putc(info, '\0');
}

static void put_choice(struct buffer *info, const struct shape *shape)
{
    start_type(info, TYPE_CHOICE, shape);
    buffer_putc(info, (int)shape->size);
    vector_each (member, &shape->members) {
        buffer_putc(info, TYPE_ALTERNATIVE);
        dwarf_writer_name(info, member->name);
        buffer_put_sleb(info, member->number);
    }
    buffer_putc(info, 0);
}

static void put_array(struct type_writer *writer, const struct shape *shape)
{
    struct buffer *info = writer->info;
    start_type(info, TYPE_ARRAY, shape);
    buffer_put_integer(info, types_write(writer, shape->element), 4);
    buffer_putc(info, TYPE_LENGTH);
    buffer_putc(info, 0);
    buffer_put_uleb(info, shape->length + shape->is_cut - 1);
    buffer_putc(info, 0);
}

static void put_struct(struct type_writer *writer, const struct shape *shape)
{
    struct buffer *info = writer->info;
    size_t offset = 0;
    start_type(info, TYPE_STRUCT, shape);
    buffer_put_uleb(info, shape->size);
    vector_each (member, &shape->members) {
        buffer_putc(info, TYPE_MEMBER);
        dwarf_writer_name(info, writer->is_for_cli ? keywords_rename(writer->arena, member->name)
                                                   : member->name);
        buffer_put_integer(info, types_write(writer, member->shape), 4);
        buffer_put_uleb(info, offset);
        offset += member->shape->size;
    }
    buffer_putc(info, 0);
}

/** The types that it refers to have been written. */
static void put_type(struct type_writer *writer, const struct shape *shape)
{
    switch (shape->kind) {
    case SHAPE_TEXT:
        // Of a type with an encoding that it does not know, gdb prints the name for the value.
        return put_base(writer->info, shape->text, DW_ATE_hi_user, shape->size);
    case SHAPE_CHOICE:
        return put_choice(writer->info, shape);
    case SHAPE_INTEGER:
        return put_base(writer->info, "python_int", DW_ATE_signed, shape->size);
    case SHAPE_DOUBLE:
        return put_base(writer->info, "python_float", DW_ATE_float, shape->size);
    case SHAPE_DECIMAL:
        return put_base(writer->info, "python_decimal_float", DW_ATE_decimal_float, shape->size);
    case SHAPE_ARRAY:
        return put_array(writer, shape);
    case SHAPE_STRUCT:
        return put_struct(writer, shape);
    }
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
    if (shape->name) {
        size_t nameless = *offset;
        *offset = info->size;
        buffer_putc(info, TYPE_ALIAS);
        dwarf_writer_name(info, shape->name);
        buffer_put_integer(info, nameless, 4);
    }
    address_map_put(writer->arena, &writer->offsets, shape->hash, offset);
    return *offset;
}
