#include "cuda/cubin_inlines.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum { MAX_DEPTH = 256, MAX_STEPS = 4 << 20 };

struct search {
    struct arena *arena;
    Dwarf_Files *files; // of the current unit; may be NULL
    size_t steps;
    struct cubin_inlines *found;
};

static const char *symbol_of(Dwarf_Die *call)
{
    static const int names[] = {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name};
    Dwarf_Attribute attribute;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (dwarf_attr_integrate(call, names[i], &attribute))
            return dwarf_formstring(&attribute);
    return NULL;
}

static void add_call(struct search *search, Dwarf_Die *entry)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file = 0, line = 0;
    dwarf_formudata(dwarf_attr(entry, DW_AT_call_file, &attribute), &file);
    dwarf_formudata(dwarf_attr(entry, DW_AT_call_line, &attribute), &line);
    struct cubin_inline call = {
        .function = arena_strdup(search->arena, symbol_of(entry)),
        .call_file = arena_strdup(search->arena,
                                  file ? dwarf_filesrc(search->files, file, NULL, NULL) : NULL),
        .call_line = (int)(line & INT32_MAX)};
    Dwarf_Addr base;
    for (ptrdiff_t at = 0; search->steps++ < MAX_STEPS &&
                           (at = dwarf_ranges(entry, at, &base, &call.start, &call.end)) > 0;)
        *vector_push(search->arena, &search->found->calls) = call;
}

static void search_under(struct search *search, Dwarf_Die *parent, int depth)
{
    Dwarf_Die entry;
    for (bool has_next = depth < MAX_DEPTH && dwarf_child(parent, &entry) == 0;
         has_next && search->steps++ < MAX_STEPS; has_next = dwarf_siblingof(&entry, &entry) == 0) {
        if (dwarf_tag(&entry) == DW_TAG_inlined_subroutine)
            add_call(search, &entry);
        search_under(search, &entry, depth + 1);
    }
}

bool cubin_inlines_read(struct arena *arena, const struct buffer *image, struct cubin_inlines *ret)
{
    struct search search = {.arena = arena, .found = ret};
    Elf *elf = elf_version(EV_CURRENT) != EV_NONE ? elf_memory(image->data, image->size) : NULL;
    Dwarf *dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
    bool is_sound = dwarf;
    size_t header_size;
    for (Dwarf_Off at = 0, next;
         dwarf && dwarf_nextcu(dwarf, at, &next, &header_size, NULL, NULL, NULL) == 0; at = next) {
        Dwarf_Die unit;
        if (!dwarf_offdie(dwarf, at + header_size, &unit))
            continue;
        if (dwarf_getsrcfiles(&unit, &search.files, NULL) != 0)
            search.files = NULL;
        search_under(&search, &unit, 0);
    }
    dwarf_end(dwarf);
    elf_end(elf);
    return is_sound && search.steps < MAX_STEPS;
}

const struct cubin_inline *cubin_inlines_at(const struct cubin_inlines *inlines, uint64_t address,
                                            const struct cubin_inline *inner)
{
    for (size_t i = inner ? (size_t)(inner - inlines->calls.items) : inlines->calls.count; i--;)
        if (address >= inlines->calls.items[i].start && address < inlines->calls.items[i].end)
            return &inlines->calls.items[i];
    return NULL;
}
