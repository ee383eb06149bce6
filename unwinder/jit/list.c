#include "unwinder/jit/list.h"

#include <string.h>
#include <sys/mman.h>

#include "unwinder/image/module_files.h"
#include "unwinder/image/symbols.h"
#include "unwinder/jit/object.h"
#include "unwinder/jit/orc.h"

// Offsets in the JIT interface's descriptor and code entries.
enum {
    DESCRIPTOR_FIRST = 16,
    ENTRY_NEXT = 0,
    ENTRY_PREVIOUS = 8,
    ENTRY_IMAGE = 16,
    ENTRY_SIZE = 24,
};

enum { MAX_OBJECTS = 1000000, MAX_SCANNED = 64 << 20 };

struct jit_range {
    uint64_t start, size;
    uint64_t image, image_size;
};

static bool is_object_entry(struct target *target, uint64_t entry)
{
    uint8_t head[sizeof(Elf64_Ehdr)];
    return entry &&
           target_read(target, target_pointer(target, entry + ENTRY_IMAGE), head, sizeof(head)) &&
           elf_headers_arch(cursor_over(head, sizeof(head))) == target->arch;
}

/** A stripped library has no symbol for its descriptor, but the descriptor is easy to know. */
static uint64_t scan_for_descriptor(struct module *module)
{
    struct target *target = module->target;
    vector_each (segment, &module->segments) {
        if (segment->type != PT_LOAD || !(segment->protection & PROT_WRITE))
            continue;
        // From the end: .data comes after the far larger tables of virtual functions.
        uint64_t end = (module->bias + segment->address + segment->file_size) & ~7UL;
        for (uint64_t back = 0; back < segment->file_size && back < MAX_SCANNED; back += 8) {
            uint64_t version_and_action = target_pointer(target, end - back);
            if ((uint32_t)version_and_action != 1 || version_and_action >> 32 > 2)
                continue;
            uint64_t first = target_pointer(target, end - back + DESCRIPTOR_FIRST);
            if (is_object_entry(target, first) && !target_pointer(target, first + ENTRY_PREVIOUS))
                return end - back;
        }
    }
    return 0;
}

static uint64_t descriptor_in(struct module *module)
{
    if (!module->jit_descriptor.was_sought) {
        struct symbol symbol = {0};
        bool has_file = module_has_file(module),
             is_named = has_file && symbols_find(module, "__jit_debug_descriptor", &symbol);
        module->jit_descriptor.was_sought = true;
        module->jit_descriptor.address = symbol.address;
        module->jit_descriptor.may_be_nameless =
            !is_named && (strcasestr(module_name(module), "llvm") ||
                          (has_file && symbols_imports(module, "__register_frame")));
    }
    if (!module->jit_descriptor.address && module->jit_descriptor.may_be_nameless)
        module->jit_descriptor.address = scan_for_descriptor(module);
    return module->jit_descriptor.address;
}

static void find_descriptors(struct jit_list *list)
{
    struct modules *modules = list->modules;
    struct target *target = modules->target;
    if (list->searched)
        return;
    list->searched = true;
    vector_each (mapping, &target->mappings) {
        struct module *module = modules_starting_at(modules, mapping);
        uint64_t descriptor = module ? descriptor_in(module) : 0;
        if (descriptor)
            *vector_push(&target->arena, &list->unread) =
                target_pointer(target, descriptor + DESCRIPTOR_FIRST);
    }
}

/** Note where an entry's code is, from its section headers alone. */
static void add_ranges(struct target *target, struct jit_list *list, uint64_t entry)
{
    uint64_t image = target_pointer(target, entry + ENTRY_IMAGE), count;
    uint64_t image_size = target_pointer(target, entry + ENTRY_SIZE);
    if (!is_object_entry(target, entry) || image_size > JIT_OBJECT_MAX_SIZE)
        return;
    uint64_t section = image + target_pointer(target, image + offsetof(Elf64_Ehdr, e_shoff));
    target_read_integer(target, image + offsetof(Elf64_Ehdr, e_shnum), 2, &count);
    for (; count-- && section - image < image_size; section += sizeof(Elf64_Shdr)) {
        uint64_t start = target_pointer(target, section + offsetof(Elf64_Shdr, sh_addr));
        if (start &&
            target_pointer(target, section + offsetof(Elf64_Shdr, sh_flags)) & SHF_EXECINSTR)
            *vector_push(&target->arena, &list->ranges) = (struct jit_range){
                start, target_pointer(target, section + offsetof(Elf64_Shdr, sh_size)), image,
                image_size};
    }
}

static bool read_next_entry(struct target *target, struct jit_list *list)
{
    vector_each (entry, &list->unread) {
        if (!*entry || address_map_get(&list->seen, *entry))
            continue;
        if (list->seen.count == MAX_OBJECTS) {
            target_warn(target, "only the first %d JIT objects are read", MAX_OBJECTS);
            return false;
        }
        address_map_put(&target->arena, &list->seen, *entry, list);
        add_ranges(target, list, *entry);
        *entry = target_pointer(target, *entry + ENTRY_NEXT);
        return true;
    }
    return false;
}

static struct module *open_range(struct target *target, struct jit_list *list,
                                 const struct jit_range *range)
{
    vector_each (module, &list->opened)
        if (range->start >= (*module)->start && range->start < (*module)->end &&
            range->image_size == (*module)->jit->size)
            return *module;
    AUTO_FREE char *image = memory_zeroed(range->image_size);
    struct module *module = target_read(target, range->image, image, range->image_size)
                                ? jit_object_open(target, image, range->image_size)
                                : NULL;
    if (module)
        *vector_push(&target->arena, &list->opened) = module;
    return module;
}

static struct module *find_module(void *context, uint64_t address)
{
    struct jit_list *list = context;
    struct target *target = list->modules->target;
    const struct mapping *mapping = target_mapping(target, address);
    if (!mapping || !(mapping->protection & PROT_EXEC))
        return NULL;
    find_descriptors(list);
    size_t index = 0;
    do {
        for (; index < list->ranges.count; index++)
            if (address - list->ranges.items[index].start < list->ranges.items[index].size)
                return open_range(target, list, &list->ranges.items[index]);
    } while (read_next_entry(target, list));

    vector_each (module, &list->opened)
        if (address >= (*module)->start && address < (*module)->end)
            return *module;
    if (address_map_get(&list->unclaimed, address))
        return NULL;
    struct module *module = perf_map_module_at(target, &list->perf_map, address);
    if (!module)
        module = orc_module_at(target, address);
    if (module)
        *vector_push(&target->arena, &list->opened) = module;
    else
        address_map_put(&target->arena, &list->unclaimed, address, list);
    return module;
}

void jit_list_init(struct jit_list *list, struct modules *modules)
{
    *list = (struct jit_list){.modules = modules};
    modules->find_other = find_module;
    modules->context = list;
}

void jit_list_search_from(struct jit_list *list, const struct module *first, const char *text,
                          bool (*accepts)(struct module *, void *), void *context)
{
    struct target *target = list->modules->target;
    bool has_started = !first;
    // The list has the newest first.
    for (size_t i = list->ranges.count; i--;) {
        const struct jit_range *range = &list->ranges.items[i];
        has_started = has_started || (range->start >= first->start && range->start < first->end);
        if (!has_started)
            continue;
        AUTO_FREE char *image = memory_zeroed(range->image_size);
        bool holds_text = target_read(target, range->image, image, range->image_size) &&
                          memmem(image, range->image_size, text, strlen(text));
        struct module *module = holds_text ? open_range(target, list, range) : NULL;
        if (module && accepts(module, context))
            return;
    }
}

void jit_list_search_all(struct jit_list *list, const char *text,
                         bool (*accepts)(struct module *, void *), void *context)
{
    find_descriptors(list);
    while (read_next_entry(list->modules->target, list))
        continue;
    jit_list_search_from(list, NULL, text, accepts, context);
}

void jit_list_deinit(struct jit_list *list)
{
    vector_each (module, &list->opened)
        module_close(*module);
    if (list->modules)
        list->modules->find_other = NULL;
}
