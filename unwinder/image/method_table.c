#include "unwinder/image/method_table.h"

#include <string.h>

#include "unwinder/image/module_files.h"
#include "unwinder/support/cursor.h"

// A record is the address of a name, that of a function, and flags that say how to call it.
enum { WORD_SIZE = 8, MAX_FLAGS = 0x3ff, MAX_NAME_SIZE = 256 };

static const char *identifier_at(struct module *module, uint64_t address)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
    struct cursor bytes = module_file_bytes(module, address);
    char name[MAX_NAME_SIZE] = {0};
    for (size_t i = 0; i + 1 < sizeof(name); i++) {
        name[i] = (char)cursor_integer(&bytes, 1);
        if (!name[i])
            return i && !bytes.failed && strspn(name, letters) == i
                       ? arena_strdup(module->arena, name)
                       : NULL;
    }
    return NULL;
}

/** The name in the record whose function is set by relocation `index`; NULL if that is no record.
 */
static const char *name_in_record(struct module *module, Elf_Data *relocations, int index,
                                  uint64_t place)
{
    // Linkers sort these by their places, so the record's other fields are next to it.
    GElf_Rela name, next;
    if (!gelf_getrela(relocations, index - 1, &name) || GELF_R_SYM(name.r_info) ||
        name.r_offset != place - WORD_SIZE ||
        (gelf_getrela(relocations, index + 1, &next) && next.r_offset == place + WORD_SIZE))
        return NULL;
    struct cursor bytes = module_file_bytes(module, place + WORD_SIZE);
    uint64_t flags = cursor_integer(&bytes, WORD_SIZE);
    return flags && flags <= MAX_FLAGS ? identifier_at(module, name.r_addend) : NULL;
}

const char *method_table_name(struct module *module, uint64_t entry)
{
    MODULE_READING(module, MODULE_FILE, NULL);
    Elf_Data *relocations = elf_getdata(module_find_section(module_elf(module), ".rela.dyn"), NULL);
    const char *found = NULL;
    GElf_Rela relocation;
    for (int i = 1; relocations && gelf_getrela(relocations, i, &relocation); i++) {
        if (GELF_R_SYM(relocation.r_info) || (uint64_t)relocation.r_addend != entry - module->bias)
            continue;
        const char *name = name_in_record(module, relocations, i, relocation.r_offset);
        if (name && found && strcmp(name, found) != 0)
            return NULL;
        found = name ? name : found;
    }
    return found;
}
