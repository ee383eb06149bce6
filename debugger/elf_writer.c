#include "debugger/elf_writer.h"

#include <string.h>

#include "unwinder/arch/arch.h"

static Elf64_Shdr add_section(const struct elf_section *section, struct buffer *names,
                              struct buffer *out)
{
    Elf64_Shdr header = {.sh_name = names->size, .sh_addr = section->address, .sh_addralign = 1};
    buffer_append(names, section->name, strlen(section->name) + 1);
    header.sh_offset = out->size;
    header.sh_flags = section->address ? SHF_ALLOC | SHF_EXECINSTR : 0;
    header.sh_type = section->contents ? SHT_PROGBITS : SHT_NOBITS;
    header.sh_size = section->contents ? section->contents->size : section->size;
    if (section->contents)
        buffer_append(out, section->contents->data, section->contents->size);
    buffer_align(out, 8);
    return header;
}

void elf_write(const struct elf_section *sections, size_t count, struct buffer *out)
{
    AUTO_BUFFER struct buffer names = {0};
    AUTO_BUFFER struct buffer headers = {0};
    buffer_extend(out, sizeof(Elf64_Ehdr));
    buffer_extend(&names, 1);
    buffer_extend(&headers, sizeof(Elf64_Shdr));
    for (size_t i = 0; i <= count; i++) {
        const struct elf_section name_table = {.name = ".shstrtab", .contents = &names};
        Elf64_Shdr header = add_section(i < count ? &sections[i] : &name_table, &names, out);
        if (i == count)
            header.sh_type = SHT_STRTAB;
        buffer_append(&headers, &header, sizeof(header));
    }
    Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT,
                    ELFOSABI_GNU},
        .e_type = ET_EXEC,
        .e_machine = ARCH_ELF_MACHINE,
        .e_version = EV_CURRENT,
        .e_shoff = out->size,
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = count + 2,
        .e_shstrndx = count + 1,
    };
    buffer_append(out, headers.data, headers.size);
    memcpy(out->data, &header, sizeof(header));
}
