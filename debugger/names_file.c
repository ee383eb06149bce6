#include "debugger/names_file.h"

#include <dwarf.h>

#include "debugger/dwarf_writer.h"
#include "unwinder/image/elf_writer.h"

enum { ENTRY_UNIT = 1, ENTRY_FUNCTION, ENTRY_OUTER_FUNCTION };

#define NAMED_RANGE                                                                                \
    DW_AT_name, DW_FORM_string, DW_AT_low_pc, DW_FORM_addr, DW_AT_high_pc, DW_FORM_data8

// clang-format off
static const uint8_t abbreviations[] = {
    ENTRY_UNIT, DW_TAG_compile_unit, 1, NAMED_RANGE, DW_AT_language, DW_FORM_data1, 0, 0,
    ENTRY_FUNCTION, DW_TAG_subprogram, 0, NAMED_RANGE, 0, 0,
    ENTRY_OUTER_FUNCTION, DW_TAG_subprogram, 1, NAMED_RANGE, 0, 0,
    0,
};
// clang-format on

static void put_entry(struct buffer *info, int entry, const struct symbol *function)
{
    buffer_putc(info, entry);
    dwarf_writer_name(info, function->name);
    dwarf_writer_range(info, function->address, function->size);
    if (entry == ENTRY_UNIT)
        buffer_putc(info, DW_LANG_C);
}

/** `data` may be NULL. */
static void write_file(const struct arch *arch, const struct buffer *info,
                       const struct elf_section *data, struct buffer *out)
{
    struct elf_section sections[] = {
        // A debugger takes a file's offsets from its code, so there must be some.
        elf_writer_code(arch->virtual_code_start - 2, 1, NULL),
        elf_writer_data(".debug_abbrev", &(struct buffer){.data = (char *)abbreviations,
                                                          .size = sizeof(abbreviations)}),
        elf_writer_data(".debug_info", info),
        data ? *data : (struct elf_section){0},
    };
    elf_writer_write(arch, ET_EXEC, sections, COUNT_OF(sections) - !data, out);
}

void names_file_write(const struct arch *arch, const struct symbol *functions, size_t count,
                      struct buffer *out)
{
    // A unit for each, so that none covers the code between them.
    AUTO_BUFFER struct buffer info = {0};
    for (size_t i = 0; i < count; i++) {
        size_t unit = dwarf_writer_start_unit(&info);
        put_entry(&info, ENTRY_UNIT, &functions[i]);
        put_entry(&info, ENTRY_FUNCTION, &functions[i]);
        buffer_putc(&info, 0);
        dwarf_writer_end_unit(&info, unit);
    }
    write_file(arch, &info, NULL, out);
}

void names_file_write_variables(const struct arch *arch, uint64_t start, uint64_t end,
                                const struct symbol *variables, size_t count, struct buffer *out)
{
    static const char name[] = "<python data>";
    AUTO_BUFFER struct buffer info = {0};
    size_t unit = dwarf_writer_start_unit(&info);
    put_entry(&info, ENTRY_UNIT, &(struct symbol){name, start, end - start, false});
    // A debugger names an address only after a function.
    put_entry(&info, ENTRY_OUTER_FUNCTION, &(struct symbol){name, start, 1, false});
    for (size_t i = 0; i < count; i++)
        put_entry(&info, ENTRY_FUNCTION, &variables[i]);
    buffer_extend(&info, 2);
    dwarf_writer_end_unit(&info, unit);
    write_file(arch, &info,
               &(struct elf_section){.name = "python-data",
                                     .header = {.sh_type = SHT_NOBITS,
                                                .sh_flags = SHF_ALLOC | SHF_WRITE,
                                                .sh_addr = start,
                                                .sh_size = end - start}},
               out);
}
