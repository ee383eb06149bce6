#include "debugger/control/rows_file.h"

#include <dwarf.h>

#include "debugger/dwarf_writer.h"
#include "debugger/parking.h"
#include "unwinder/image/elf_writer.h"

enum { ENTRY_UNIT = 1, ENTRY_FUNCTION, ENTRY_TEXT, ENTRY_STRUCT, ENTRY_MEMBER, ENTRY_VARIABLE };

#define NAMED_RANGE                                                                                \
    DW_AT_name, DW_FORM_string, DW_AT_low_pc, DW_FORM_addr, DW_AT_high_pc, DW_FORM_data8

// clang-format off
static const uint8_t abbreviations[] = {
    ENTRY_UNIT, DW_TAG_compile_unit, 1, NAMED_RANGE, DW_AT_language, DW_FORM_data1,
        DW_AT_stmt_list, DW_FORM_sec_offset, DW_AT_macro_info, DW_FORM_sec_offset, 0, 0,
    ENTRY_FUNCTION, DW_TAG_subprogram, 0, NAMED_RANGE, 0, 0,
    ENTRY_TEXT, DW_TAG_base_type, 0, DW_AT_name, DW_FORM_string, DW_AT_encoding, DW_FORM_data1,
        DW_AT_byte_size, DW_FORM_data1, 0, 0,
    ENTRY_STRUCT, DW_TAG_structure_type, 1, DW_AT_byte_size, DW_FORM_data1, 0, 0,
    ENTRY_MEMBER, DW_TAG_member, 0, DW_AT_name, DW_FORM_string, DW_AT_type, DW_FORM_ref4, 0, 0,
    ENTRY_VARIABLE, DW_TAG_variable, 0, DW_AT_name, DW_FORM_string, DW_AT_type, DW_FORM_ref4,
        DW_AT_location, DW_FORM_exprloc, 0, 0,
    0,
};
// clang-format on

/** Under trust-readonly-sections, this is what the debugger puts back in a breakpoint's place. */
static const struct buffer berth_code = {.data = (char[]){(char)PARKING_RET}, .size = 1};

struct writer {
    struct arena arena;
    struct buffer info, lines, macros;
    const struct stand_ins *stand_ins; // may be NULL
    VECTOR(struct elf_section) sections;
};

/** Its value is the `ret` at the address. gdb 18 finds a unit only by a symbol in its section. */
static void put_variable(struct buffer *info, const char *name, size_t type, uint64_t address)
{
    buffer_putc(info, ENTRY_VARIABLE);
    dwarf_writer_name(info, name);
    buffer_put_integer(info, type, 4);
    buffer_append(info, (uint8_t[]){1 + sizeof(address), DW_OP_addr}, 2);
    buffer_put_integer(info, address, sizeof(address));
}

static void put_stand_ins(const struct stand_ins *stand_ins, size_t unit, uint64_t address,
                          struct buffer *info)
{
    size_t text_type = info->size - unit;
    buffer_putc(info, ENTRY_TEXT);
    dwarf_writer_name(info, "<use py-print>");
    buffer_append(info, (uint8_t[]){DW_ATE_hi_user, 1}, 2);
    size_t type = info->size - unit;
    buffer_append(info, (uint8_t[]){ENTRY_STRUCT, 1, ENTRY_MEMBER}, 3);
    dwarf_writer_name(info, STAND_IN_SYMBOL);
    buffer_put_integer(info, text_type, 4);
    buffer_putc(info, 0);
    put_variable(info, STAND_IN_SYMBOL, type, address);
    vector_each (text, &stand_ins->quoted)
        put_variable(info, *text, type, address);
}

static void put_unit(struct writer *writer, uint64_t address, const char *function,
                     struct line_writer *lines)
{
    struct buffer *info = &writer->info;
    size_t start = dwarf_writer_start_unit(info);
    buffer_putc(info, ENTRY_UNIT);
    dwarf_writer_name(info, "<python lines>");
    dwarf_writer_range(info, address, 1);
    buffer_putc(info, DW_LANG_C);
    buffer_put_integer(info, writer->lines.size, 4);
    buffer_put_integer(info, 0, 4); // all units have the same macros
    if (writer->stand_ins)
        put_stand_ins(writer->stand_ins, start, address, info);
    if (function) {
        buffer_putc(info, ENTRY_FUNCTION);
        dwarf_writer_name(info, function);
        dwarf_writer_range(info, address, 1);
    }
    buffer_putc(info, 0);
    dwarf_writer_end_unit(info, start);
    line_writer_finish(lines, &writer->lines);
    // With a section, a breakpoint there waits quietly while it cannot be inserted or is unloaded.
    *vector_push(&writer->arena, &writer->sections) = elf_writer_code(address, 1, &berth_code);
}

static void finish(struct writer *writer, const struct arch *arch, struct buffer *out)
{
    const struct buffer table = {.data = (char *)abbreviations, .size = sizeof(abbreviations)};
    *vector_push(&writer->arena, &writer->sections) = elf_writer_data(".debug_abbrev", &table);
    *vector_push(&writer->arena, &writer->sections) = elf_writer_data(".debug_info", &writer->info);
    *vector_push(&writer->arena, &writer->sections) =
        elf_writer_data(".debug_line", &writer->lines);
    if (writer->stand_ins)
        stand_ins_put_macros(writer->stand_ins, &writer->macros);
    else
        dwarf_writer_end_macros(&writer->macros);
    *vector_push(&writer->arena, &writer->sections) =
        elf_writer_data(".debug_macinfo", &writer->macros);
    elf_writer_write(arch, ET_EXEC, writer->sections.items, writer->sections.count, out);
    buffer_deinit(&writer->info);
    buffer_deinit(&writer->lines);
    buffer_deinit(&writer->macros);
    arena_deinit(&writer->arena);
}

void rows_file_write(const struct arch *arch, const struct row *rows, size_t count,
                     const struct stand_ins *stand_ins, struct buffer *out)
{
    struct writer writer = {.stand_ins = stand_ins};
    struct line_writer lines = {0};
    for (const struct row *row = rows; row < rows + count; row++) {
        lines.takes_breakpoints = row->takes_breakpoints;
        if (row->file)
            line_writer_add(&lines, row->file, row->line, row->address, 1);
        if (row + 1 < rows + count && row[1].address == row->address)
            continue;
        // A function makes a condition C, whatever the language of the selected frame.
        // While files are being replaced, a breakpoint may pass through another line, where its
        // condition is invalid. The debugger would carry that over to any location in a function of
        // the same name.
        put_unit(&writer, row->address,
                 row->function ? row->function
                               : arena_printf(&writer.arena, "<python line %d>", row->line),
                 &lines);
        lines = (struct line_writer){0};
    }
    finish(&writer, arch, out);
}

void rows_file_write_set(const struct arch *arch, uint64_t base, const char *name,
                         const uint64_t *addresses, size_t count, struct buffer *out)
{
    struct writer writer = {0};
    struct line_writer lines = {.takes_breakpoints = true};
    for (size_t i = 0; i < count; i++)
        line_writer_add(&lines, name, 1, addresses[i], 1);
    put_unit(&writer, base, NULL, &lines);
    finish(&writer, arch, out);
}
