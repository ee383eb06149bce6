#include "unwinder/faults/loader_traces.h"

#include <sys/mman.h>

#include "unwinder/support/text.h"

enum { MAX_DYNAMIC_ENTRIES = 1024, MAX_SEARCHED_SIZE = 256 << 20, SCOPE_ROOM = 4 };

/** The string table's address as the module's dynamic section has it; 0 if unknown or read-only. */
static uint64_t string_table_of(struct module *module)
{
    vector_each (segment, &module->segments) {
        Elf64_Dyn entry = {.d_tag = DT_NEEDED};
        for (size_t i = 0;
             segment->type == PT_DYNAMIC && segment->protection & PROT_WRITE && entry.d_tag &&
             i < MAX_DYNAMIC_ENTRIES &&
             target_read(module->target, module->bias + segment->address + i * sizeof(entry),
                         &entry, sizeof(entry));
             i++)
            if (entry.d_tag == DT_STRTAB)
                return entry.d_un.d_ptr;
    }
    return 0;
}

bool loader_traces_lost_relocations(struct modules *modules, struct module *module)
{
    uint64_t table = string_table_of(module);
    if (!table || table >= module->start)
        return false;
    // A core without writable pages, or another loader, shows the same of every library.
    vector_each (mapping, &modules->target->mappings) {
        struct module *libc =
            mapping->path && text_matches_any(text_basename(mapping->path), "libc.so.6 libc-2.*")
                ? modules_starting_at(modules, mapping)
                : NULL;
        if (libc)
            return string_table_of(libc) >= libc->start;
    }
    return false;
}

/**
 * A `struct link_map` has its bounds, in some versions the end of its code, an array of four
 * scopes, the number 4, and a pointer to that array. `array` is where the array would be.
 */
static bool is_record_of(struct target *target, uint64_t array, uint64_t address, uint64_t *start)
{
    for (uint64_t bounds = array - 16; bounds >= array - 24; bounds -= 8) {
        *start = target_pointer(target, bounds);
        if (*start && *start % TARGET_PAGE_SIZE == 0 && *start <= address &&
            address < target_pointer(target, bounds + 8))
            return true;
    }
    return false;
}

bool loader_traces_find_unloaded(struct target *target, uint64_t address, uint64_t *start)
{
    size_t searched = 0;
    uint64_t words[TARGET_PAGE_SIZE / 8];
    vector_each (mapping, &target->mappings) {
        bool is_heap =
            mapping->protection & PROT_WRITE && (!mapping->path || *mapping->path == '[');
        for (uint64_t page = mapping->start;
             is_heap && page < mapping->end && searched < MAX_SEARCHED_SIZE &&
             target_read(target, page, words, sizeof(words));
             page += sizeof(words), searched += sizeof(words))
            for (size_t i = 0; i < COUNT_OF(words); i++)
                if (words[i] == page + 8 * i - 8L * (SCOPE_ROOM + 1) &&
                    target_pointer(target, page + 8 * i - 8) == SCOPE_ROOM &&
                    is_record_of(target, words[i], address, start))
                    return true;
    }
    return false;
}
