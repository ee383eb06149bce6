#include "unwinder/image/modules.h"

#include <string.h>
#include <sys/mman.h>

#include "unwinder/image/module_files.h"
#include "unwinder/support/text.h"

enum { MAX_MAPPINGS_PER_MODULE = 64 };

void modules_deinit(struct modules *modules)
{
    vector_each (module, &modules->created)
        module_close(*module);
    arena_deinit(&modules->arena);
}

void modules_move_to(struct modules *modules, struct target *target)
{
    modules->target = target;
    // What was no image may be one now, as the loader may have been half way through it.
    modules->by_start = (struct address_map){0};
    vector_each (entry, &modules->created) {
        struct module *module = *entry;
        module->target = target;
        address_map_put(&target->arena, &modules->by_start, module->start, module);
        vector_each (warning, &module->warnings)
            target_warn(target, "%s", *warning);
    }
}

/** A file that is smaller than a page, as many are where one has 64 KiB, maps its start twice. */
static bool is_data_of_earlier(struct modules *modules, const struct mapping *mapping)
{
    const struct mapping *code = mapping;
    for (int back = 0; back < 2 && code-- > modules->target->mappings.items; back++) {
        if (!mapping->path || mapping->protection & PROT_EXEC || !(code->protection & PROT_EXEC) ||
            !code->path || strcmp(code->path, mapping->path) != 0)
            continue;
        const struct module *module = modules_starting_at(modules, code);
        return module && mapping->start < module->end;
    }
    return false;
}

struct module *modules_starting_at(struct modules *modules, const struct mapping *mapping)
{
    static struct module none;
    struct target *target = modules->target;
    // Anonymous memory is left alone, unless the source gave no paths at all.
    bool may_be_file = mapping->path || mapping->start == target->vdso || !target->entry;
    if (mapping->offset || !may_be_file || !(mapping->protection & PROT_READ) ||
        (mapping->protection != (PROT_READ | PROT_WRITE | PROT_EXEC) &&
         (mapping->protection & PROT_WRITE)))
        return NULL;
    struct module *module = address_map_get(&modules->by_start, mapping->start);
    if (!module) {
        module = is_data_of_earlier(modules, mapping)
                     ? NULL
                     : module_create(target, &modules->arena, mapping);
        if (module)
            *vector_push(&modules->arena, &modules->created) = module;
        address_map_put(&target->arena, &modules->by_start, mapping->start,
                        module ? module : &none);
    }
    return module == &none ? NULL : module;
}

/** Between segments that are aligned to 64 KiB, the kernel leaves a gap that anything may take. */
static bool has_in_a_segment(const struct module *module, uint64_t address)
{
    vector_each (segment, &module->segments)
        if (segment->type == PT_LOAD &&
            address - (module->bias + segment->address) < segment->memory_size)
            return true;
    return false;
}

struct module *modules_file_at(struct modules *modules, uint64_t address)
{
    const struct mapping *own = target_mapping(modules->target, address), *mapping = own;
    for (int passed = 0; mapping && passed < MAX_MAPPINGS_PER_MODULE; passed++, mapping--) {
        struct module *module = modules_starting_at(modules, mapping);
        if (module) {
            bool is_same_file =
                mapping == own || (own->path && mapping->path && !strcmp(own->path, mapping->path));
            if (address < module->end && (is_same_file || has_in_a_segment(module, address)))
                return module;
            if (is_same_file || !own->path)
                return NULL;
        }
        if (mapping == modules->target->mappings.items)
            break;
    }
    return NULL;
}

struct module *modules_at(struct modules *modules, uint64_t address)
{
    struct module *module = modules_file_at(modules, address);
    return module || !modules->find_other ? module : modules->find_other(modules->context, address);
}

struct module *modules_named(struct modules *modules, const char *names)
{
    struct module *module;
    vector_each (mapping, &modules->target->mappings)
        if (mapping->path && text_matches_any(text_basename(mapping->path), names) &&
            (module = modules_starting_at(modules, mapping)))
            return module;
    return NULL;
}
