#include "debugger/symfile/dwarf_writer.h"

#include <string.h>

#include "unwinder/support/text.h"

enum { DWARF_VERSION = 4, OPCODE_BASE = 13, MAX_ATTRIBUTES = 8 };

#define NAMED DW_AT_name, DW_FORM_string
#define NAMED_APART DW_AT_name, DW_FORM_strp
#define LINKED DW_AT_linkage_name, DW_FORM_string
#define RANGED DW_AT_low_pc, DW_FORM_addr, DW_AT_high_pc, DW_FORM_data8
#define UNIT NAMED, RANGED, DW_AT_language, DW_FORM_data1
#define PARTED DW_AT_low_pc, DW_FORM_data1, DW_AT_ranges, DW_FORM_sec_offset
#define PARTED_UNIT NAMED, PARTED, DW_AT_language, DW_FORM_data1
#define LINED DW_AT_stmt_list, DW_FORM_sec_offset
#define PLACED LINED, DW_AT_comp_dir, DW_FORM_string
#define OURS DW_AT_producer, DW_FORM_string
#define MACROS DW_AT_macro_info, DW_FORM_sec_offset
#define TYPED DW_AT_type, DW_FORM_ref_addr
#define VALUED NAMED, TYPED, DW_AT_location
#define SIZED DW_AT_byte_size, DW_FORM_udata
#define ENCODED DW_AT_encoding, DW_FORM_data1, SIZED

/** For each kind: its tag, whether it has children, and its attributes with their forms. */
static const uint8_t abbreviations[][2 + 2 * MAX_ATTRIBUTES + 2] = {
    [DIE_UNIT] = {DW_TAG_compile_unit, true, UNIT},
    [DIE_BLANK_UNIT] = {DW_TAG_compile_unit, true, NAMED, DW_AT_language, DW_FORM_data1},
    [DIE_UNIT_WITH_RANGES] = {DW_TAG_compile_unit, true, PARTED_UNIT},
    [DIE_NUMBA_UNIT] = {DW_TAG_compile_unit, true, UNIT, PLACED},
    [DIE_ROWS_UNIT] = {DW_TAG_compile_unit, true, UNIT, LINED, MACROS},
    [DIE_FRAMES_UNIT] = {DW_TAG_compile_unit, true, PARTED_UNIT, PLACED, OURS},
    [DIE_CPP_FRAMES_UNIT] = {DW_TAG_compile_unit, true, PARTED_UNIT, PLACED, OURS, MACROS},
    [DIE_FUNCTION] = {DW_TAG_subprogram, true, NAMED, RANGED},
    [DIE_LINKED_FUNCTION] = {DW_TAG_subprogram, true, NAMED, LINKED, RANGED},
    [DIE_EMPTY_FUNCTION] = {DW_TAG_subprogram, false, NAMED, RANGED},
    [DIE_CAPTION] = {DW_TAG_subprogram, false, NAMED_APART, RANGED},
    [DIE_BLOCK] = {DW_TAG_lexical_block, true, RANGED},
    [DIE_ARGUMENT] = {DW_TAG_formal_parameter, false, VALUED, DW_FORM_sec_offset},
    [DIE_LOCAL] = {DW_TAG_variable, false, VALUED, DW_FORM_sec_offset},
    [DIE_FRAMELESS_ARGUMENT] = {DW_TAG_formal_parameter, false, VALUED, DW_FORM_exprloc},
    [DIE_FRAMELESS_LOCAL] = {DW_TAG_variable, false, VALUED, DW_FORM_exprloc},
    [DIE_NAMESPACE] = {DW_TAG_namespace, true, NAMED},
    [DIE_HIDDEN] = {DW_TAG_variable, false, LINKED, VALUED, DW_FORM_exprloc},
    [DIE_IMPORT] = {DW_TAG_imported_declaration, false, DW_AT_import, DW_FORM_ref_addr},
    [DIE_PROCEDURE] = {DW_TAG_dwarf_procedure, false, DW_AT_location, DW_FORM_exprloc},
    [DIE_BASE_TYPE] = {DW_TAG_base_type, false, NAMED, ENCODED},
    [DIE_TEXT_TYPE] = {DW_TAG_base_type, false, NAMED_APART, ENCODED},
    [DIE_ENUMERATION] = {DW_TAG_enumeration_type, true, NAMED, SIZED},
    [DIE_ENUMERATOR] = {DW_TAG_enumerator, false, NAMED, DW_AT_const_value, DW_FORM_sdata},
    [DIE_TEXT_ENUMERATION] = {DW_TAG_enumeration_type, true, SIZED},
    [DIE_TEXT_ENUMERATOR] = {DW_TAG_enumerator, false, NAMED_APART, DW_AT_const_value,
                             DW_FORM_data1},
    [DIE_ARRAY] = {DW_TAG_array_type, true, NAMED, TYPED},
    [DIE_LENGTH] = {DW_TAG_subrange_type, false, DW_AT_lower_bound, DW_FORM_data1,
                    DW_AT_upper_bound, DW_FORM_udata},
    [DIE_STRUCT] = {DW_TAG_structure_type, true, NAMED, SIZED},
    [DIE_MEMBER] = {DW_TAG_member, false, NAMED, TYPED, DW_AT_data_member_location, DW_FORM_udata},
    [DIE_TYPEDEF] = {DW_TAG_typedef, false, NAMED, TYPED},
};

struct elf_section dwarf_writer_abbreviations(void)
{
    static struct buffer table;
    if (!table.size) {
        for (size_t kind = DIE_END + 1; kind < COUNT_OF(abbreviations); kind++) {
            const uint8_t *row = abbreviations[kind];
            buffer_putc(&table, (int)kind);
            buffer_append(&table, row, 2 + strlen((const char *)row + 2));
            buffer_extend(&table, 2); // the end of its attributes
        }
        buffer_putc(&table, 0);
    }
    return elf_writer_data(".debug_abbrev", &table);
}

void dwarf_writer_name(struct buffer *out, const char *name)
{
    text_append_escaped(out, *name ? name : "?");
    buffer_putc(out, '\0');
}

void dwarf_writer_range(struct buffer *out, uint64_t start, uint64_t end)
{
    buffer_put_integer(out, start, 8);
    buffer_put_integer(out, end, 8);
}

static const char *text_of(const struct die *die, int attribute)
{
    return attribute == DW_AT_producer   ? "pyframes"
           : attribute == DW_AT_comp_dir ? (die->directory ? die->directory : ".")
           : attribute == DW_AT_linkage_name && die->linkage_name ? die->linkage_name
                                                                  : die->name;
}

static uint64_t number_in(const struct die *die, int attribute)
{
    switch (attribute) {
    case DW_AT_name:
        return die->string;
    case DW_AT_low_pc:
        return die->start;
    case DW_AT_high_pc:
    case DW_AT_byte_size:
        return die->size;
    case DW_AT_type:
    case DW_AT_import:
        return die->type;
    case DW_AT_location:
    case DW_AT_stmt_list:
        return die->offset;
    case DW_AT_ranges:
        return die->ranges;
    case DW_AT_lower_bound:
    case DW_AT_macro_info: // all units of a file have the same macros
        return 0;
    default:
        return die->number;
    }
}

size_t dwarf_writer_die(struct buffer *info, enum die_kind kind, const struct die *die)
{
    static const uint8_t sizes[] = {
        [DW_FORM_data1] = 1,      [DW_FORM_strp] = 4, [DW_FORM_ref_addr] = 4,
        [DW_FORM_sec_offset] = 4, [DW_FORM_addr] = 8, [DW_FORM_data8] = 8};
    size_t start = info->size;
    buffer_putc(info, kind);
    for (const uint8_t *next = abbreviations[kind] + 2; *next; next += 2) {
        int attribute = next[0], form = next[1];
        if (form == DW_FORM_string) {
            dwarf_writer_name(info, text_of(die, attribute));
        } else if (form == DW_FORM_exprloc) {
            buffer_put_uleb(info, die->location.left);
            buffer_append(info, die->location.next, die->location.left);
        } else if (form == DW_FORM_udata) {
            buffer_put_uleb(info, number_in(die, attribute));
        } else if (form == DW_FORM_sdata) {
            buffer_put_sleb(info, (int64_t)number_in(die, attribute));
        } else {
            buffer_put_integer(info, number_in(die, attribute), sizes[form]);
        }
    }
    return start;
}

size_t dwarf_writer_start_unit(struct buffer *info, enum die_kind kind, const struct die *die)
{
    size_t start = info->size;
    buffer_extend(info, 4);
    buffer_put_integer(info, DWARF_VERSION, 2);
    buffer_extend(info, 4);
    buffer_putc(info, sizeof(uint64_t));
    dwarf_writer_die(info, kind, die);
    return start;
}

void dwarf_writer_end_unit(struct buffer *info, size_t start)
{
    buffer_putc(info, DIE_END);
    buffer_patch_integer(info, start, info->size - start - 4, 4);
}

void dwarf_writer_macro(struct buffer *out, const char *name, const char *body)
{
    buffer_putc(out, DW_MACINFO_define);
    buffer_putc(out, 0);
    buffer_printf(out, "%s %s", name, body);
    buffer_putc(out, '\0');
}

void dwarf_writer_end_macros(struct buffer *out)
{
    static const uint8_t main_file[] = {DW_MACINFO_start_file, 0, 1, DW_MACINFO_end_file, 0};
    buffer_append(out, main_file, sizeof(main_file));
}

static void put_extended_opcode(struct buffer *rows, int opcode, size_t operand_size)
{
    buffer_putc(rows, 0);
    buffer_put_uleb(rows, operand_size + 1);
    buffer_putc(rows, opcode);
}

static size_t number_of(struct line_writer *lines, const char *file)
{
    size_t *number = address_map_at(&lines->arena, &lines->file_numbers, address_map_text(file),
                                    sizeof(*number));
    if (!*number) {
        *number = lines->file_numbers.count;
        dwarf_writer_name(&lines->files, file);
        buffer_extend(&lines->files, 3); // its folder, time and size
    }
    return *number;
}

void line_writer_add(struct line_writer *lines, const char *file, int line, uint64_t start,
                     uint64_t size)
{
    struct buffer *rows = &lines->rows;
    put_extended_opcode(rows, DW_LNE_set_address, 8);
    buffer_put_integer(rows, start, 8);
    buffer_putc(rows, DW_LNS_set_file);
    buffer_put_uleb(rows, number_of(lines, file));
    buffer_putc(rows, DW_LNS_advance_line);
    buffer_put_sleb(rows, line - 1);
    if (lines->takes_breakpoints)
        buffer_putc(rows, DW_LNS_negate_stmt);
    buffer_putc(rows, DW_LNS_copy);
    buffer_putc(rows, DW_LNS_advance_pc);
    buffer_put_uleb(rows, size);
    put_extended_opcode(rows, DW_LNE_end_sequence, 0);
}

void line_writer_finish(struct line_writer *lines, struct buffer *out)
{
    // The third byte says that a row is no statement, unless it says so.
    static const uint8_t settings[] = {1, 1, 0, 0, 1, OPCODE_BASE};
    static const uint8_t operand_counts[OPCODE_BASE - 1] = {0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1};
    size_t start = out->size;
    buffer_extend(out, 4);
    buffer_put_integer(out, DWARF_VERSION, 2);
    buffer_extend(out, 4);
    size_t header_start = out->size;
    buffer_append(out, settings, sizeof(settings));
    buffer_append(out, operand_counts, sizeof(operand_counts));
    buffer_putc(out, 0); // no folders
    buffer_append(out, lines->files.data, lines->files.size);
    buffer_putc(out, 0);
    buffer_patch_integer(out, header_start - 4, out->size - header_start, 4);
    buffer_append(out, lines->rows.data, lines->rows.size);
    buffer_patch_integer(out, start, out->size - start - 4, 4);
    buffer_deinit(&lines->files);
    buffer_deinit(&lines->rows);
    arena_deinit(&lines->arena);
}
