#include "debugger/names_file.h"

#include <dwarf.h>

#include "unwinder/image/elf_writer.h"
#include "unwinder/support/text.h"

enum { ENTRY_UNIT = 1, ENTRY_FUNCTION, DWARF_VERSION = 4 };

// clang-format off
static const uint8_t abbreviations[] = {
    ENTRY_UNIT, DW_TAG_compile_unit, 1, DW_AT_name, DW_FORM_string, DW_AT_low_pc, DW_FORM_addr,
        DW_AT_high_pc, DW_FORM_data8, DW_AT_language, DW_FORM_data1, 0, 0,
    ENTRY_FUNCTION, DW_TAG_subprogram, 0, DW_AT_name, DW_FORM_string, DW_AT_low_pc, DW_FORM_addr,
        DW_AT_high_pc, DW_FORM_data8, 0, 0,
    0,
};
// clang-format on

static void put_entry(struct buffer *info, int entry, const struct symbol *function)
{
    buffer_putc(info, entry);
    text_append_escaped(info, function->name);
    buffer_putc(info, '\0');
    buffer_put_integer(info, function->address, 8);
    buffer_put_integer(info, function->size, 8);
}

void names_file_write(const struct arch *arch, const struct symbol *functions, size_t count,
                      struct buffer *out)
{
    // A unit for each, so that none covers the code between them.
    AUTO_BUFFER struct buffer info = {0};
    for (size_t i = 0; i < count; i++) {
        size_t start = info.size;
        buffer_extend(&info, 4);
        buffer_put_integer(&info, DWARF_VERSION, 2);
        buffer_extend(&info, 4);
        buffer_putc(&info, sizeof(uint64_t));
        put_entry(&info, ENTRY_UNIT, &functions[i]);
        buffer_putc(&info, DW_LANG_C);
        put_entry(&info, ENTRY_FUNCTION, &functions[i]);
        buffer_putc(&info, 0);
        buffer_patch_integer(&info, start, info.size - start - 4, 4);
    }
    struct elf_section sections[] = {
        // A debugger takes a file's offsets from its code, so there must be some.
        elf_writer_code(arch->virtual_code_start - 2, 1, NULL),
        elf_writer_data(".debug_abbrev", &(struct buffer){.data = (char *)abbreviations,
                                                          .size = sizeof(abbreviations)}),
        elf_writer_data(".debug_info", &info),
    };
    elf_writer_write(arch, ET_EXEC, sections, COUNT_OF(sections), out);
}
