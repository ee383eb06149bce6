#include "unwinder/jit/synthetic.h"

#include <string.h>

#include "unwinder/image/elf_writer.h"
#include "unwinder/jit/object.h"

enum { TEXT = 1, SYMBOLS, NAMES, FRAMES };

struct module *synthetic_open(struct target *target, const struct synthetic_code *code)
{
    AUTO_BUFFER struct buffer names = {0};
    AUTO_BUFFER struct buffer symbols = {0};
    AUTO_BUFFER struct buffer image = {0};
    buffer_putc(&names, '\0');
    buffer_extend(&symbols, sizeof(Elf64_Sym));
    vector_each (function, &code->functions) {
        Elf64_Sym symbol = {.st_name = names.size,
                            .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                            .st_shndx = TEXT,
                            .st_value = function->address - code->start,
                            .st_size = function->size};
        buffer_append(&symbols, &symbol, sizeof(symbol));
        buffer_append(&names, function->name, strlen(function->name) + 1);
    }
    struct elf_section sections[] = {
        elf_writer_code(code->start, code->size, NULL),
        {".symtab",
         {.sh_type = SHT_SYMTAB, .sh_link = NAMES, .sh_info = 1, .sh_entsize = sizeof(Elf64_Sym)},
         &symbols},
        {".strtab", {.sh_type = SHT_STRTAB}, &names},
        {".eh_frame",
         {.sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC, .sh_addr = code->frames_address},
         &code->frames},
    };
    elf_writer_write(target->arch, ET_REL, sections, code->frames.size ? FRAMES : NAMES, &image);
    return jit_object_open(target, image.data, image.size);
}
