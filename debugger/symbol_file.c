#include "debugger/symbol_file.h"

#include <dwarf.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "unwinder/image/elf_writer.h"
#include "unwinder/support/address_map.h"
#include "unwinder/support/text.h"

enum { DWARF_VERSION = 4, UNIT_HEADER_SIZE = 11, OPCODE_BASE = 13 };

/** gdb maps a section that is larger than this many pages. */
enum { COPIED_PAGES = 4 };

enum entry {
    ENTRY_END,
    ENTRY_UNIT,
    ENTRY_FUNCTION,
    ENTRY_ARGUMENT,
    ENTRY_VARIABLE,
    ENTRY_BASE_TYPE,
    ENTRY_ENUMERATION,
    ENTRY_ENUMERATOR,
};

#define NAMED DW_AT_name, DW_FORM_string
#define RANGED DW_AT_low_pc, DW_FORM_addr, DW_AT_high_pc, DW_FORM_data8
#define VALUED DW_AT_type, DW_FORM_ref4, DW_AT_location, DW_FORM_sec_offset

// clang-format off
static const uint8_t abbreviations[] = {
    ENTRY_UNIT, DW_TAG_compile_unit, 1, NAMED, DW_AT_comp_dir, DW_FORM_string, RANGED,
        DW_AT_language, DW_FORM_data1, DW_AT_stmt_list, DW_FORM_sec_offset, 0, 0,
    ENTRY_FUNCTION, DW_TAG_subprogram, 1, NAMED, RANGED, 0, 0,
    ENTRY_ARGUMENT, DW_TAG_formal_parameter, 0, NAMED, VALUED, 0, 0,
    ENTRY_VARIABLE, DW_TAG_variable, 0, NAMED, VALUED, 0, 0,
    ENTRY_BASE_TYPE, DW_TAG_base_type, 0, NAMED, DW_AT_encoding, DW_FORM_data1,
        DW_AT_byte_size, DW_FORM_data1, 0, 0,
    ENTRY_ENUMERATION, DW_TAG_enumeration_type, 1, DW_AT_byte_size, DW_FORM_data1, 0, 0,
    ENTRY_ENUMERATOR, DW_TAG_enumerator, 0, NAMED, DW_AT_const_value, DW_FORM_data1, 0, 0,
    0,
};
// clang-format on

struct writer {
    struct arena arena;
    struct buffer info, locations, files, rows;
    uint64_t base;
    struct address_map file_numbers, text_types;
    VECTOR(struct symbol_number *) numbers;
    size_t file_count;
    size_t number_types[3]; // offsets in `info`
};

static void put_name(struct buffer *out, const char *name)
{
    text_append_escaped(out, *name ? name : "?");
    buffer_putc(out, '\0');
}

static void put_range(struct buffer *out, uint64_t start, uint64_t size)
{
    buffer_put_integer(out, start, 8);
    buffer_put_integer(out, size, 8);
}

static size_t put_base_type(struct buffer *info, const char *name, int encoding, int size)
{
    size_t offset = info->size;
    buffer_putc(info, ENTRY_BASE_TYPE);
    put_name(info, name);
    buffer_putc(info, encoding);
    buffer_putc(info, size);
    return offset;
}

/** Where `map` keeps its value for `key`, which is 0 at first. */
static size_t *value_for(struct writer *writer, struct address_map *map, const char *key)
{
    uint64_t hash = address_map_hash(key, strlen(key));
    size_t *number = address_map_get(map, hash);
    if (!number) {
        number = arena_alloc(&writer->arena, sizeof(*number));
        address_map_put(&writer->arena, map, hash, number);
    }
    return number;
}

/** A debugger prints an enumerator's name as it is, which suits a repr. */
static void put_text_type(struct writer *writer, const struct local *local)
{
    size_t *type = value_for(writer, &writer->text_types, local->text);
    if (*type)
        return;
    *type = writer->info.size;
    buffer_putc(&writer->info, ENTRY_ENUMERATION);
    buffer_putc(&writer->info, 8);
    buffer_putc(&writer->info, ENTRY_ENUMERATOR);
    put_name(&writer->info, local->text);
    buffer_putc(&writer->info, (int)local->integer);
    buffer_putc(&writer->info, ENTRY_END);
}

/** IEEE 754 decimal128, from a float's repr. */
static void put_decimal(const char *text, struct buffer *out)
{
    enum { EXPONENT_BIAS = 6176, EXPONENT_SHIFT = 49 };
    uint64_t is_negative = *text == '-', coefficient = 0;
    long exponent = 0;
    bool is_fraction = false;
    for (text += is_negative; *text && *text != 'e'; text++) {
        if (*text != '.')
            coefficient = coefficient * 10 + (*text - '0');
        exponent -= is_fraction;
        is_fraction |= *text == '.';
    }
    exponent += *text ? strtol(text + 1, NULL, 10) : 0;
    buffer_put_integer(out, coefficient, 8);
    buffer_put_integer(
        out, is_negative << 63 | (uint64_t)(exponent + EXPONENT_BIAS) << EXPONENT_SHIFT, 8);
}

bool symbol_file_encode_number(const struct local *local, struct symbol_number *ret)
{
    if (local->type != LOCAL_INTEGER && local->type != LOCAL_FLOAT)
        return false;
    AUTO_BUFFER struct buffer bytes = {0};
    double value = local->type == LOCAL_FLOAT ? strtod(local->text, NULL) : 0;
    char printed[32];
    if (local->type == LOCAL_INTEGER) {
        ret->type = NUMBER_INTEGER;
        buffer_put_integer(&bytes, local->integer, 8);
    } else if (isfinite(value) && snprintf(printed, sizeof(printed), "%.17g", value) > 0 &&
               strcmp(printed, local->text) != 0) {
        // gdb prints the double 0.1 as 0.10000000000000001, but the decimal 0.1 as it is.
        ret->type = NUMBER_DECIMAL;
        put_decimal(local->text, &bytes);
    } else {
        ret->type = NUMBER_DOUBLE;
        buffer_append(&bytes, &value, sizeof(value));
    }
    ret->size = bytes.size;
    memcpy(ret->bytes, bytes.data, bytes.size);
    return true;
}

/** Returns whether it is a number, and so has filled in `number`. */
static bool put_variable(struct writer *writer, const struct local *local, uint64_t function,
                         struct symbol_number *number)
{
    struct buffer *info = &writer->info, *locations = &writer->locations;
    bool is_number = symbol_file_encode_number(local, number);
    size_t size = is_number ? number->size : 8;
    buffer_putc(info, local->is_argument ? ENTRY_ARGUMENT : ENTRY_VARIABLE);
    put_name(info, local->name);
    buffer_put_integer(info,
                       is_number ? writer->number_types[number->type]
                                 : *value_for(writer, &writer->text_types, local->text),
                       4);
    // A location, not DW_AT_const_value: MI leaves constants out. It does not hold at the
    // function's first byte, or gdb would seek each argument's value at entry, and fail slowly.
    buffer_put_integer(info, locations->size, 4);
    buffer_put_integer(locations, function - writer->base + 1, 8);
    buffer_put_integer(locations, function - writer->base + SYMBOL_FUNCTION_SIZE, 8);
    buffer_put_integer(locations, size + 2, 2);
    buffer_putc(locations, DW_OP_implicit_value);
    buffer_put_uleb(locations, size);
    if (is_number) {
        number->offset = locations->size;
        *vector_push(&writer->arena, &writer->numbers) = number;
        buffer_append(locations, number->bytes, size);
    } else {
        buffer_put_integer(locations, local->integer, size);
    }
    buffer_extend(locations, 16); // the end of the list
    return is_number;
}

static void put_extended_opcode(struct buffer *rows, int opcode, size_t operand_size)
{
    buffer_putc(rows, 0);
    buffer_put_uleb(rows, operand_size + 1);
    buffer_putc(rows, opcode);
}

static void put_line(struct writer *writer, const struct frame *frame, uint64_t address)
{
    size_t *file = value_for(writer, &writer->file_numbers, frame->file);
    if (!*file) {
        *file = ++writer->file_count;
        put_name(&writer->files, frame->file);
        buffer_extend(&writer->files, 3); // its folder, time and size
    }
    struct buffer *rows = &writer->rows;
    put_extended_opcode(rows, DW_LNE_set_address, 8);
    buffer_put_integer(rows, address, 8);
    buffer_putc(rows, DW_LNS_set_file);
    buffer_put_uleb(rows, *file);
    buffer_putc(rows, DW_LNS_advance_line);
    buffer_put_sleb(rows, frame->line - 1);
    buffer_putc(rows, DW_LNS_copy);
    buffer_putc(rows, DW_LNS_advance_pc);
    buffer_put_uleb(rows, SYMBOL_FUNCTION_SIZE);
    put_extended_opcode(rows, DW_LNE_end_sequence, 0);
}

static void put_frame(struct writer *writer, const struct symbol_function *function,
                      uint64_t address)
{
    const struct frame *frame = function->frame;
    struct symbol_number *number = function->numbers;
    // These types go outside the function, or `info locals` would list their enumerators.
    vector_each (local, &frame->locals)
        if (local->type == LOCAL_TEXT || local->type == LOCAL_BOOL)
            put_text_type(writer, local);
    buffer_putc(&writer->info, ENTRY_FUNCTION);
    text_append_escaped(&writer->info, frame->module);
    buffer_putc(&writer->info, '.');
    put_name(&writer->info, frame->function);
    put_range(&writer->info, address, SYMBOL_FUNCTION_SIZE);
    vector_each (local, &frame->locals)
        number += put_variable(writer, local, address, number);
    buffer_putc(&writer->info, ENTRY_END);
    // A debugger would show a line of definition as the one that is running.
    if (frame->line && !frame->line_is_definition)
        put_line(writer, frame, address);
}

static void put_unit(struct writer *writer, const struct symbol_file *file, uint64_t size)
{
    uint64_t base = file->base;
    struct buffer *info = &writer->info;
    buffer_extend(info, UNIT_HEADER_SIZE);
    buffer_putc(info, ENTRY_UNIT);
    put_name(info, "<python>");
    put_name(info, file->directory ? file->directory : ".");
    put_range(info, base, size);
    buffer_putc(info, DW_LANG_Python);
    buffer_put_integer(info, 0, 4);
    // All else is nested in one function. That keeps it out of the tables in which expressions and
    // breakpoints look names up, so that neither can lead to a virtual address.
    buffer_putc(info, ENTRY_FUNCTION);
    put_name(info, "<python frames>");
    put_range(info, base, size);
    writer->number_types[NUMBER_INTEGER] = put_base_type(info, "long", DW_ATE_signed, 8);
    writer->number_types[NUMBER_DOUBLE] = put_base_type(info, "double", DW_ATE_float, 8);
    writer->number_types[NUMBER_DECIMAL] =
        put_base_type(info, "_Decimal128", DW_ATE_decimal_float, 16);
    for (size_t i = 0; i < file->count; i++)
        put_frame(writer, &file->functions[i], base + i * SYMBOL_FUNCTION_SIZE);
    buffer_extend(info, 2); // the ends of that function and of the unit
    buffer_patch_integer(info, 0, info->size - 4, 4);
    buffer_patch_integer(info, 4, DWARF_VERSION, 2);
    buffer_patch_integer(info, UNIT_HEADER_SIZE - 1, sizeof(uint64_t), 1);
}

static void put_line_table(const struct writer *writer, struct buffer *out)
{
    // No row is a statement (the third byte), so `break FILE:LINE` passes them all by.
    static const uint8_t settings[] = {1, 1, 0, 0, 1, OPCODE_BASE};
    static const uint8_t operand_counts[OPCODE_BASE - 1] = {0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1};
    buffer_extend(out, 4);
    buffer_put_integer(out, DWARF_VERSION, 2);
    buffer_extend(out, 4);
    size_t header_start = out->size;
    buffer_append(out, settings, sizeof(settings));
    buffer_append(out, operand_counts, sizeof(operand_counts));
    buffer_putc(out, 0); // no folders
    buffer_append(out, writer->files.data, writer->files.size);
    buffer_putc(out, 0);
    buffer_patch_integer(out, header_start - 4, out->size - header_start, 4);
    buffer_append(out, writer->rows.data, writer->rows.size);
    buffer_patch_integer(out, 0, out->size - 4, 4);
}

static void add_text(const char *text, struct buffer *out)
{
    buffer_append(out, text, strlen(text) + 1);
}

uint64_t symbol_file_shape(const struct frame *frame)
{
    AUTO_BUFFER struct buffer shape = {0};
    add_text(frame->module, &shape);
    add_text(frame->function, &shape);
    add_text(frame->file, &shape);
    buffer_put_integer(&shape, frame->line_is_definition ? 0 : frame->line, 4);
    vector_each (local, &frame->locals) {
        struct symbol_number number;
        bool is_number = symbol_file_encode_number(local, &number);
        add_text(local->name, &shape);
        buffer_putc(&shape, local->is_argument);
        buffer_putc(&shape, is_number ? (int)number.type : -1);
        add_text(is_number ? "" : local->text, &shape);
    }
    return address_map_hash(shape.data, shape.size);
}

uint64_t symbol_file_write(const struct symbol_file *file, struct buffer *out)
{
    // One is spare, so that the outer function is the largest.
    uint64_t size = (file->count + 1) * SYMBOL_FUNCTION_SIZE;
    struct writer writer = {.base = file->base};
    AUTO_BUFFER struct buffer lines = {0};
    AUTO_BUFFER struct buffer code = {0};
    const struct arch *arch = file->arch;
    while (code.size < size)
        buffer_append(&code, arch->no_operation_code.bytes, arch->no_operation_code.size);
    put_unit(&writer, file, size);
    put_line_table(&writer, &lines);
    size_t copied_size = COPIED_PAGES * sysconf(_SC_PAGESIZE);
    if (file->must_be_mapped && writer.locations.size <= copied_size)
        buffer_extend(&writer.locations, copied_size + 1 - writer.locations.size);
    struct elf_section sections[] = {
        elf_writer_code(file->base, size, &code),
        elf_writer_data(".debug_loc", &writer.locations),
        elf_writer_data(".debug_abbrev", &(struct buffer){.data = (char *)abbreviations,
                                                          .size = sizeof(abbreviations)}),
        elf_writer_data(".debug_info", &writer.info),
        elf_writer_data(".debug_line", &lines),
    };
    elf_writer_write(arch, ET_EXEC, sections, COUNT_OF(sections), out);
    const size_t locations_section = 1;
    for (size_t i = 0; i < writer.numbers.count; i++)
        writer.numbers.items[i]->offset += sections[locations_section].header.sh_offset;
    buffer_deinit(&writer.info);
    buffer_deinit(&writer.locations);
    buffer_deinit(&writer.files);
    buffer_deinit(&writer.rows);
    arena_deinit(&writer.arena);
    return size;
}
