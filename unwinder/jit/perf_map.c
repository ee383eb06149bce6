#include "unwinder/jit/perf_map.h"

#include <stdlib.h>
#include <string.h>

#include "unwinder/arch/arch.h"
#include "unwinder/jit/object.h"
#include "unwinder/target/files.h"

enum { MAX_MAP_SIZE = 256 << 20, MAX_NAME_SIZE = 4096 };

struct perf_entry {
    uint64_t start, size;
    const char *name;
    struct module *module;
};

static void read_map(struct target *target, struct perf_map *map)
{
    int pid = target->pid;
    vector_each (thread, &target->threads)
        pid = thread->tid == target->pid ? thread->inner_tid : pid;
    AUTO_BUFFER struct buffer text = {0};
    files_read(target, arena_printf(&target->arena, "/tmp/perf-%d.map", pid), MAX_MAP_SIZE, &text);
    char *rest = text.data;
    for (char *line; (line = strsep(&rest, "\n")) && rest;) {
        struct perf_entry entry = {.start = strtoull(line, &line, 16)};
        entry.size = strtoull(line, &line, 16);
        if (!entry.size || *line != ' ' || !line[1])
            continue;
        entry.name = arena_copy(&target->arena, line + 1, strnlen(line + 1, MAX_NAME_SIZE));
        *vector_push(&target->arena, &map->entries) = entry;
    }
}

/** As an object file, the entry needs no code of its own in the engine or in a debugger. */
static struct module *open_entry(struct target *target, const struct perf_entry *entry)
{
    static const char names[] = "\0.text\0.symtab\0.strtab";
    enum { TEXT = 1, SYMBOLS, NAMES, SECTION_COUNT };
    struct object {
        Elf64_Ehdr header;
        Elf64_Shdr sections[SECTION_COUNT];
        Elf64_Sym symbols[2];
    } object = {
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                               EV_CURRENT},
                   .e_type = ET_REL,
                   .e_machine = ARCH_ELF_MACHINE,
                   .e_version = EV_CURRENT,
                   .e_shoff = sizeof(Elf64_Ehdr),
                   .e_ehsize = sizeof(Elf64_Ehdr),
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = SECTION_COUNT,
                   .e_shstrndx = NAMES},
        .sections[TEXT] = {.sh_name = 1,
                           .sh_type = SHT_NOBITS,
                           .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                           .sh_addr = entry->start,
                           .sh_size = entry->size},
        .sections[SYMBOLS] = {.sh_name = 7,
                              .sh_type = SHT_SYMTAB,
                              .sh_offset = offsetof(struct object, symbols),
                              .sh_size = sizeof(object.symbols),
                              .sh_link = NAMES,
                              .sh_info = 1,
                              .sh_entsize = sizeof(Elf64_Sym)},
        .sections[NAMES] = {.sh_name = 15,
                            .sh_type = SHT_STRTAB,
                            .sh_offset = sizeof(object),
                            .sh_size = sizeof(names) + strlen(entry->name) + 1},
        .symbols[1] = {.st_name = sizeof(names),
                       .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                       .st_shndx = TEXT,
                       .st_size = entry->size},
    };
    AUTO_BUFFER struct buffer image = {0};
    buffer_append(&image, &object, sizeof(object));
    buffer_append(&image, names, sizeof(names));
    buffer_append(&image, entry->name, strlen(entry->name) + 1);
    return jit_object_open(target, image.data, image.size);
}

struct module *perf_map_module_at(struct target *target, struct perf_map *map, uint64_t address)
{
    if (!map->was_read)
        read_map(target, map);
    map->was_read = true;
    // The file is only added to, so the last entry for an address is the one that holds.
    for (size_t i = map->entries.count; i--;) {
        struct perf_entry *entry = &map->entries.items[i];
        if (address - entry->start >= entry->size)
            continue;
        // CPython's trampolines say no more than the Python frames do.
        if (!entry->module && strncmp(entry->name, "py::", strlen("py::")) != 0)
            entry->module = open_entry(target, entry);
        return entry->module;
    }
    return NULL;
}
