#include "debugger/dwarf_writer.h"

#include <dwarf.h>
#include <string.h>

#include "unwinder/support/text.h"

enum { DWARF_VERSION = 4, OPCODE_BASE = 13 };

void dwarf_writer_name(struct buffer *out, const char *name)
{
    text_append_escaped(out, *name ? name : "?");
    buffer_putc(out, '\0');
}

void dwarf_writer_range(struct buffer *out, uint64_t start, uint64_t size)
{
    buffer_put_integer(out, start, 8);
    buffer_put_integer(out, size, 8);
}

size_t dwarf_writer_start_unit(struct buffer *info)
{
    size_t start = info->size;
    buffer_extend(info, 4);
    buffer_put_integer(info, DWARF_VERSION, 2);
    buffer_extend(info, 4);
    buffer_putc(info, sizeof(uint64_t));
    return start;
}

void dwarf_writer_end_unit(struct buffer *info, size_t start)
{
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
    uint64_t hash = address_map_hash(file, strlen(file));
    size_t *number = address_map_get(&lines->file_numbers, hash);
    if (!number) {
        number = arena_alloc(&lines->arena, sizeof(*number));
        address_map_put(&lines->arena, &lines->file_numbers, hash, number);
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
    dwarf_writer_end_unit(out, start);
    buffer_deinit(&lines->files);
    buffer_deinit(&lines->rows);
    arena_deinit(&lines->arena);
}
