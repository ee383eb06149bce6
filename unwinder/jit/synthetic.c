#include "unwinder/jit/synthetic.h"

#include <string.h>

#include "unwinder/arch/arch.h"
#include "unwinder/jit/object.h"

enum { TEXT = 1, SYMBOLS, NAMES, FRAMES, SECTION_COUNT };

static void add_contents(struct buffer *image, Elf64_Shdr *section, const struct buffer *contents)
{
    section->sh_offset = image->size;
    section->sh_size = contents->size;
    buffer_append(image, contents->data, contents->size);
    buffer_align(image, 8);
}

static uint32_t add_name(struct buffer *names, const char *name)
{
    size_t offset = names->size;
    buffer_append(names, name, strlen(name) + 1);
    return offset;
}

struct module *synthetic_open(struct target *target, const struct synthetic_code *code)
{
    AUTO_BUFFER struct buffer names = {0};
    AUTO_BUFFER struct buffer symbols = {0};
    AUTO_BUFFER struct buffer image = {0};
    add_name(&names, "");
    Elf64_Shdr sections[SECTION_COUNT] = {
        [TEXT] = {.sh_type = SHT_NOBITS,
                  .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                  .sh_addr = code->start,
                  .sh_size = code->size},
        [SYMBOLS] = {.sh_type = SHT_SYMTAB,
                     .sh_link = NAMES,
                     .sh_info = 1,
                     .sh_entsize = sizeof(Elf64_Sym)},
        [NAMES] = {.sh_type = SHT_STRTAB},
        [FRAMES] = {.sh_type = SHT_PROGBITS,
                    .sh_flags = SHF_ALLOC,
                    .sh_addr = code->frames_address},
    };
    static const char *const titles[] = {"", ".text", ".symtab", ".strtab", ".eh_frame"};
    for (size_t i = TEXT; i < SECTION_COUNT; i++)
        sections[i].sh_name = add_name(&names, titles[i]);
    buffer_extend(&symbols, sizeof(Elf64_Sym));
    vector_each (function, &code->functions) {
        Elf64_Sym symbol = {.st_name = add_name(&names, function->name),
                            .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                            .st_shndx = TEXT,
                            .st_value = function->address - code->start,
                            .st_size = function->size};
        buffer_append(&symbols, &symbol, sizeof(symbol));
    }

    Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_REL,
        .e_machine = ARCH_ELF_MACHINE,
        .e_version = EV_CURRENT,
        .e_shoff = sizeof(header),
        .e_ehsize = sizeof(header),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = code->frames.size ? SECTION_COUNT : FRAMES,
        .e_shstrndx = NAMES};
    buffer_append(&image, &header, sizeof(header));
    buffer_extend(&image, sizeof(sections));
    add_contents(&image, &sections[SYMBOLS], &symbols);
    add_contents(&image, &sections[NAMES], &names);
    add_contents(&image, &sections[FRAMES], &code->frames);
    memcpy(image.data + sizeof(header), sections, sizeof(sections));
    return jit_object_open(target, image.data, image.size);
}
