#include "debugger/symfile/names_file.h"

#include "debugger/symfile/dwarf_writer.h"
#include "unwinder/image/elf_writer.h"

/** `data` may be NULL. */
static void write_file(const struct arch *arch, const struct buffer *info,
                       const struct elf_section *data, struct buffer *out)
{
    struct elf_section sections[] = {
        // A debugger takes a file's offsets from its code, so there must be some.
        elf_writer_code(arch->virtual_code_start - 2, 1, NULL),
        dwarf_writer_abbreviations(),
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
        struct die die = {.name = functions[i].name,
                          .start = functions[i].address,
                          .size = functions[i].size,
                          .number = DW_LANG_C};
        size_t unit = dwarf_writer_start_unit(&info, DIE_UNIT, &die);
        dwarf_writer_die(&info, DIE_EMPTY_FUNCTION, &die);
        dwarf_writer_end_unit(&info, unit);
    }
    write_file(arch, &info, NULL, out);
}

void names_file_write_variables(const struct arch *arch, uint64_t start, uint64_t end,
                                const struct symbol *variables, size_t count, struct buffer *out)
{
    static const char name[] = "<python data>";
    AUTO_BUFFER struct buffer info = {0};
    size_t unit = dwarf_writer_start_unit(
        &info, DIE_UNIT,
        &(struct die){.name = name, .start = start, .size = end - start, .number = DW_LANG_C});
    // A debugger names an address only after a function.
    DWARF_PUT(&info, DIE_FUNCTION, .name = name, .start = start, .size = 1);
    for (size_t i = 0; i < count; i++)
        DWARF_PUT(&info, DIE_EMPTY_FUNCTION, .name = variables[i].name,
                  .start = variables[i].address, .size = variables[i].size);
    buffer_putc(&info, DIE_END);
    dwarf_writer_end_unit(&info, unit);
    write_file(arch, &info,
               &(struct elf_section){.name = "python-data",
                                     .header = {.sh_type = SHT_NOBITS,
                                                .sh_flags = SHF_ALLOC | SHF_WRITE,
                                                .sh_addr = start,
                                                .sh_size = end - start}},
               out);
}
