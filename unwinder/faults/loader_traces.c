#include "unwinder/faults/loader_traces.h"

#include <sys/mman.h>

#include "unwinder/image/dynamic.h"

enum { MAX_SEARCHED_SIZE = 256 << 20, SCOPE_ROOM = 4 };

/** The string table's address as the module's dynamic section has it; 0 if unknown or read-only. */
static uint64_t string_table_of(struct module *module)
{
    vector_each (segment, &module->segments)
        if (segment->type == PT_DYNAMIC && segment->protection & PROT_WRITE)
            return dynamic_entry(module, DT_STRTAB);
    return 0;
}

bool loader_traces_lost_relocations(struct modules *modules, struct module *module)
{
    uint64_t table = string_table_of(module);
    if (!table || table >= module->start)
        return false;
    // A core without writable pages, or another loader, shows the same of every library.
    struct module *libc = modules_named(modules, "libc.so.6 libc-2.*");
    return libc && string_table_of(libc) >= libc->start;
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
