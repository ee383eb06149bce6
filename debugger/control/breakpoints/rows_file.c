#include "debugger/control/breakpoints/rows_file.h"

#include "debugger/symfile/dwarf_writer.h"
#include "debugger/trampoline/parking.h"
#include "unwinder/image/elf_writer.h"

/** Under trust-readonly-sections, this is what the debugger puts back in a breakpoint's place. */
static const struct buffer trampoline_code = {.data = (char[]){(char)PARKING_RET}, .size = 1};

struct writer {
    struct arena arena;
    struct buffer info, lines, macros;
    const struct stand_ins *stand_ins; // may be NULL
    VECTOR(struct elf_section) sections;
};

/** Their value is the `ret` at the address. gdb 18 finds a unit only by a symbol in its section. */
static void put_stand_ins(const struct stand_ins *stand_ins, uint64_t address, struct buffer *info)
{
    size_t text = DWARF_PUT(info, DIE_BASE_TYPE, .name = "<use py-print>", .number = DW_ATE_hi_user,
                            .size = 1);
    size_t type = DWARF_PUT(info, DIE_STRUCT, .name = "<python>", .size = 1);
    DWARF_PUT(info, DIE_MEMBER, .name = STAND_IN_SYMBOL, .type = text);
    buffer_putc(info, DIE_END);
    uint8_t operation[1 + sizeof(address)] = {DW_OP_addr};
    memcpy(operation + 1, &address, sizeof(address));
    struct cursor location = {.next = operation, .left = sizeof(operation)};
    DWARF_PUT(info, DIE_FRAMELESS_LOCAL, .name = STAND_IN_SYMBOL, .type = type,
              .location = location);
    vector_each (name, &stand_ins->quoted)
        DWARF_PUT(info, DIE_FRAMELESS_LOCAL, .name = *name, .type = type, .location = location);
}

static void put_unit(struct writer *writer, uint64_t address, const char *function,
                     struct line_writer *lines)
{
    struct buffer *info = &writer->info;
    size_t start = dwarf_writer_start_unit(info, DIE_ROWS_UNIT,
                                           &(struct die){.name = "<python lines>",
                                                         .start = address,
                                                         .size = 1,
                                                         .number = DW_LANG_C,
                                                         .offset = writer->lines.size});
    if (writer->stand_ins)
        put_stand_ins(writer->stand_ins, address, info);
    if (function)
        DWARF_PUT(info, DIE_EMPTY_FUNCTION, .name = function, .start = address, .size = 1);
    dwarf_writer_end_unit(info, start);
    line_writer_finish(lines, &writer->lines);
    // With a section, a breakpoint there waits quietly while it cannot be inserted or is unloaded.
    *vector_push(&writer->arena, &writer->sections) = elf_writer_code(address, 1, &trampoline_code);
}

static void finish(struct writer *writer, const struct arch *arch, struct buffer *out)
{
    *vector_push(&writer->arena, &writer->sections) = dwarf_writer_abbreviations();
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
                         const uint64_t *addresses, size_t count, bool has_line_each,
                         struct buffer *out)
{
    struct writer writer = {0};
    struct line_writer lines = {.takes_breakpoints = true};
    for (size_t i = 0; i < count; i++)
        if (addresses[i])
            line_writer_add(&lines, name, has_line_each ? (int)i + 1 : 1, addresses[i], 1);
    put_unit(&writer, base, NULL, &lines);
    finish(&writer, arch, out);
}
