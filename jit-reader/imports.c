#include "jit-reader/imports.h"

#include <link.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct import {
    const char *name;
    void (*replacement)(void);
    bool is_replaced;
};

static void replace_import(struct import *import, uintptr_t place, bool is_read_only)
{
    uintptr_t page_size = sysconf(_SC_PAGESIZE);
    // NOLINTBEGIN(performance-no-int-to-ptr): the loader's tables give addresses as numbers
    void *page = (void *)(place & -page_size);
    if (is_read_only && mprotect(page, page_size, PROT_READ | PROT_WRITE) != 0)
        return;
    *(void (**)(void))place = import->replacement;
    import->is_replaced = true;
    // NOLINTEND(performance-no-int-to-ptr)
    if (is_read_only)
        mprotect(page, page_size, PROT_READ);
}

/** The first object is the debugger's own program. */
static int patch_program(struct dl_phdr_info *program, size_t size, void *context)
{
    (void)size;
    struct import *import = context;
    uintptr_t base = program->dlpi_addr, tags[DT_NUM] = {0}, sealed_start = 0, sealed_end = 0;
    size_t nameless = 0; // these come first in DT_RELA, and are nearly all of it
    // NOLINTBEGIN(performance-no-int-to-ptr)
    for (const Elf64_Phdr *segment = program->dlpi_phdr;
         segment < program->dlpi_phdr + program->dlpi_phnum; segment++) {
        if (segment->p_type == PT_GNU_RELRO) {
            sealed_start = base + segment->p_vaddr;
            sealed_end = (sealed_start + segment->p_memsz) & -sysconf(_SC_PAGESIZE);
        }
        for (const Elf64_Dyn *entry = (const void *)(base + segment->p_vaddr);
             segment->p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag > 0 && entry->d_tag < DT_NUM)
                tags[entry->d_tag] = entry->d_un.d_ptr;
            else if (entry->d_tag == DT_RELACOUNT)
                nameless = entry->d_un.d_val;
    }
    // glibc has made these addresses absolute.
    const Elf64_Sym *symbols = (const void *)tags[DT_SYMTAB];
    const char *names = (const char *)tags[DT_STRTAB];
    const int lists[][2] = {{DT_RELA, DT_RELASZ}, {DT_JMPREL, DT_PLTRELSZ}};
    for (size_t list = 0; tags[DT_SYMTAB] >= base && symbols && list < 2; list++) {
        const Elf64_Rela *imports = (const void *)tags[lists[list][0]];
        for (size_t i = list ? 0 : nameless; i < tags[lists[list][1]] / sizeof(*imports); i++) {
            uintptr_t place = base + imports[i].r_offset;
            if (ELF64_R_SYM(imports[i].r_info) &&
                strcmp(names + symbols[ELF64_R_SYM(imports[i].r_info)].st_name, import->name) == 0)
                replace_import(import, place, place >= sealed_start && place < sealed_end);
        }
    }
    // NOLINTEND(performance-no-int-to-ptr)
    return 1;
}

bool imports_replace(const char *name, void (*replacement)(void))
{
    struct import import = {name, replacement, false};
    dl_iterate_phdr(patch_program, &import);
    return import.is_replaced;
}
