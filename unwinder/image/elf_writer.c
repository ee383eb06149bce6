#include "unwinder/image/elf_writer.h"

#include <libelf.h>
#include <sys/syscall.h>
#include <unistd.h>

struct elf_section elf_writer_code(uint64_t address, uint64_t size, const struct buffer *contents)
{
    return (struct elf_section){".text",
                                {.sh_type = contents ? SHT_PROGBITS : SHT_NOBITS,
                                 .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                                 .sh_addr = address,
                                 .sh_size = size},
                                contents};
}

struct elf_section elf_writer_data(const char *name, const struct buffer *contents)
{
    return (struct elf_section){name, {.sh_type = SHT_PROGBITS}, contents};
}

static bool add_section(Elf *elf, const struct elf_section *section, struct buffer *names)
{
    Elf_Scn *added = elf_newscn(elf);
    Elf64_Shdr *header = elf64_getshdr(added);
    Elf_Data *data = elf_newdata(added);
    if (!header || !data)
        return false;
    *header = section->header;
    header->sh_name = names->size;
    buffer_append(names, section->name, strlen(section->name) + 1);
    data->d_align = sizeof(uint64_t);
    data->d_buf = section->contents ? section->contents->data : NULL;
    data->d_size = section->contents ? section->contents->size : header->sh_size;
    return true;
}

/** Returns the size of the file, or a negative number. */
static int64_t write_file(Elf *elf, const struct arch *arch, uint16_t type,
                          struct elf_section *sections, size_t count)
{
    Elf64_Ehdr *header = elf64_newehdr(elf);
    if (!header)
        return -1;
    header->e_ident[EI_DATA] = ELFDATA2LSB;
    header->e_ident[EI_OSABI] = ELFOSABI_GNU;
    header->e_version = EV_CURRENT;
    header->e_type = type;
    header->e_machine = arch->elf_machine;
    header->e_shstrndx = count + 1;
    AUTO_BUFFER struct buffer names = {0};
    buffer_putc(&names, '\0');
    const struct elf_section name_table = {".shstrtab", {.sh_type = SHT_STRTAB}, &names};
    for (size_t i = 0; i <= count; i++)
        if (!add_section(elf, i < count ? &sections[i] : &name_table, &names))
            return -1;
    int64_t size = elf_update(elf, ELF_C_WRITE);
    for (size_t i = 0; size > 0 && i < count; i++)
        sections[i].header.sh_offset = elf64_getshdr(elf_getscn(elf, i + 1))->sh_offset;
    return size;
}

void elf_writer_write(const struct arch *arch, uint16_t type, struct elf_section *sections,
                      size_t count, struct buffer *out)
{
    // libelf writes only to a descriptor.
    AUTO_FD int fd = (int)syscall(SYS_memfd_create, "pyframes", 0);
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_WRITE, NULL);
    int64_t size = write_file(elf, arch, type, sections, count);
    size_t start = out->size;
    if (size > 0 && pread(fd, buffer_extend(out, size), size, 0) != size)
        buffer_truncate(out, start);
    elf_end(elf);
}
