#include "unwinder/image/dynamic.h"

#include <string.h>

enum { MAX_ENTRIES = 4096, MAX_NAME_SIZE = 4096 };

/** The next entry with this tag, from number `*index` on. */
static bool next_entry(struct module *module, uint64_t tag, size_t *index, uint64_t *ret)
{
    vector_each (segment, &module->segments) {
        while (segment->type == PT_DYNAMIC && *index < MAX_ENTRIES &&
               *index * sizeof(Elf64_Dyn) < segment->file_size) {
            uint64_t entry = module->bias + segment->address + (*index)++ * sizeof(Elf64_Dyn);
            if (target_pointer(module->target, entry) == tag)
                return target_read_integer(module->target, entry + 8, 8, ret);
        }
    }
    return false;
}

uint64_t dynamic_entry(struct module *module, uint64_t tag)
{
    uint64_t value;
    return next_entry(module, tag, &(size_t){0}, &value) ? value : 0;
}

uint64_t dynamic_address(struct module *module, uint64_t tag)
{
    uint64_t address = dynamic_entry(module, tag);
    // glibc relocates these entries in place; the vDSO's and musl's stay as they are.
    return address && address < module->start ? address + module->bias : address;
}

const char *dynamic_string(struct module *module, uint64_t offset)
{
    return target_string(module->target, dynamic_address(module, DT_STRTAB) + offset,
                         MAX_NAME_SIZE);
}

const char *dynamic_soname(struct module *module)
{
    if (!module->soname) {
        uint64_t offset = dynamic_entry(module, DT_SONAME);
        const char *soname = offset ? dynamic_string(module, offset) : NULL;
        module->soname = soname ? arena_strdup(module->arena, soname) : "";
    }
    return module->soname;
}

bool dynamic_is_called(struct module *module, const char *name)
{
    return strcmp(module_name(module), name) == 0 || strcmp(dynamic_soname(module), name) == 0;
}

const char *dynamic_next_needed(struct module *module, size_t *index)
{
    uint64_t offset;
    return next_entry(module, DT_NEEDED, index, &offset) ? dynamic_string(module, offset) : NULL;
}

bool dynamic_needs(struct module *module, struct module *library)
{
    const char *name;
    for (size_t index = 0; (name = dynamic_next_needed(module, &index));)
        if (dynamic_is_called(library, name))
            return true;
    return false;
}
