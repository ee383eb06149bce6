#include "debugger/trampoline/padding.h"

#include <string.h>

#include <sys/mman.h>

#include "debugger/trampoline/traced_thread.h"
#include "unwinder/support/text.h"

/** Leaves room for a disassembler to run past the last instruction. */
enum { GAP = 16 };

void padding_forget(struct padding *padding)
{
    for (size_t i = 0; i < COUNT_OF(padding->stretches); i++)
        padding->stretches[i].is_mapped = false;
}

static void add_stretch(struct padding *padding, uint64_t start, uint64_t end)
{
    struct stretch *vacant = NULL;
    for (struct stretch *stretch = padding->stretches + COUNT_OF(padding->stretches);
         stretch-- > padding->stretches;) {
        if (stretch->start == start) {
            stretch->low = stretch->is_mapped ? stretch->low : start;
            stretch->is_mapped = true;
            return;
        }
        if (!stretch->is_mapped && (!vacant || vacant->start))
            vacant = stretch;
    }
    if (vacant)
        *vacant = (struct stretch){start, end, start, end, true};
}

static void add_module(struct padding *padding, const struct module *module)
{
    vector_each (segment, &module->segments) {
        uint64_t code_end = module->bias + segment->address + segment->memory_size;
        uint64_t start = (code_end + GAP + 7) & -8UL,
                 end = (code_end + TARGET_PAGE_SIZE - 1) & -(uint64_t)TARGET_PAGE_SIZE;
        const struct mapping *mapping = target_mapping(module->target, start);
        bool is_free = segment->type == PT_LOAD && segment->protection & PROT_EXEC && start < end &&
                       mapping && mapping->protection == (PROT_READ | PROT_EXEC);
        vector_each (other, &module->segments)
            is_free &= module->bias + other->address - code_end >= end - code_end;
        if (is_free)
            add_stretch(padding, start, end);
    }
}

/** What dlclose() takes away would take our code with it. CPython never closes an extension. */
static bool stays_loaded(const char *path)
{
    const char *name = text_basename(path);
    return strstr(name, ".cpython-") || strstr(name, ".abi3.") ||
           text_matches_any(name, "ld-* libc.so* libc-* libm.so* libm-* libpthread* libdl.so* "
                                  "libutil.so* libpython*");
}

static struct stretch *find_room(struct padding *padding, struct modules *modules, size_t size)
{
    const struct target *target = modules->target;
    for (size_t next = 0;;) {
        for (struct stretch *stretch = padding->stretches;
             stretch < padding->stretches + COUNT_OF(padding->stretches); stretch++) {
            const struct mapping *mapping = target_mapping(target, stretch->start);
            if (stretch->is_mapped && stretch->high - stretch->low >= size && mapping &&
                mapping->protection & PROT_EXEC)
                return stretch;
        }
        // The program is first, and the libraries that it starts with are last.
        const struct module *module = NULL;
        for (; !module && next < target->mappings.count; next++) {
            const struct mapping *mapping =
                &target->mappings.items[next ? target->mappings.count - next : 0];
            if (mapping->path && *mapping->path == '/' && !mapping->offset &&
                (!next || stays_loaded(mapping->path)))
                module = modules_starting_at(modules, mapping);
        }
        if (!module)
            return NULL;
        add_module(padding, module);
    }
}

uint64_t padding_put(struct padding *padding, struct modules *modules, int tid, const void *data,
                     size_t size)
{
    size_t alignment = size % sizeof(uint64_t) ? 1 : sizeof(uint64_t);
    struct stretch *stretch = find_room(padding, modules, size + alignment);
    if (!stretch ||
        !traced_thread_write(tid, stretch->low += -stretch->low % alignment, data, size))
        return 0;
    stretch->low += size;
    return stretch->low - size;
}

uint64_t padding_put_once(struct padding *padding, struct modules *modules, int tid,
                          const void *data, size_t size)
{
    struct stretch *stretch = find_room(padding, modules, size);
    if (!stretch || !traced_thread_write(tid, stretch->high - size, data, size))
        return 0;
    return stretch->high -= size;
}

static const struct stretch *stretch_at(const struct padding *padding, uint64_t address)
{
    for (const struct stretch *stretch = padding->stretches;
         stretch < padding->stretches + COUNT_OF(padding->stretches); stretch++)
        if (stretch->is_mapped && address >= stretch->start && address < stretch->end)
            return stretch;
    return NULL;
}

bool padding_is_spent(const struct padding *padding, uint64_t address)
{
    const struct stretch *stretch = stretch_at(padding, address);
    return stretch && address >= stretch->high;
}

bool padding_holds(const struct padding *padding, uint64_t address)
{
    return stretch_at(padding, address);
}
