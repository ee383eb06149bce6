#include "unwinder/image/lines.h"

#include <dwarf.h>
#include <string.h>

#include "unwinder/image/module_files.h"
#include "unwinder/support/text.h"

enum { MAX_NESTING = 256 };

static bool find_unit(struct module *module, Dwarf_Addr address, Dwarf_Die *ret)
{
    Dwarf *dwarf = module_dwarf(module);
    int status;
    if (!dwarf)
        return false;
    if (dwarf_addrdie(dwarf, address, ret))
        return true;
    // LLVM writes no .debug_aranges.
    for (Dwarf_CU *unit = NULL;
         (status = dwarf_get_units(dwarf, unit, &unit, NULL, NULL, ret, NULL)) == 0;) {
        int holds = dwarf_haspc(ret, address);
        if (holds > 0)
            return true;
        if (holds < 0 || !ret->addr)
            module_warn_damaged(module, true, "debug information");
    }
    if (status < 0)
        module_warn_damaged(module, true, "debug information");
    return false;
}

/**
 * dwarf_getscopes() fails on link-time-optimised code, whose inlined origins are in other units.
 * With `is_thorough`, this also looks inside the functions and types that do not hold the address.
 */
static bool search_scopes(Dwarf_Die *parent, Dwarf_Addr address, int depth, bool is_thorough,
                          struct function_scopes *scopes)
{
    Dwarf_Die die;
    if (depth == MAX_NESTING || scopes->count == LINES_MAX_INLINE_DEPTH ||
        dwarf_child(parent, &die))
        return false;
    do {
        int tag = dwarf_tag(&die);
        bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
        if ((is_function || tag == DW_TAG_lexical_block) && dwarf_haspc(&die, address) > 0) {
            if (is_function)
                scopes->functions[scopes->count++] = die;
            search_scopes(&die, address, depth + 1, false, scopes);
            return true;
        }
        if ((is_thorough || tag == DW_TAG_namespace || tag == DW_TAG_module) &&
            search_scopes(&die, address, depth + 1, is_thorough, scopes))
            return true;
    } while (dwarf_siblingof(&die, &die) == 0);
    return false;
}

/** GCC describes an OpenMP region or a lambda inside its function, though its code lies apart. */
static void find_scopes(Dwarf_Die *unit, Dwarf_Addr address, struct function_scopes *scopes)
{
    if (!search_scopes(unit, address, 0, false, scopes))
        search_scopes(unit, address, 0, true, scopes);
}

static const char *function_name(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
    return name && text_matches_any(name, "_Z* _R*") ? name : dwarf_diename(die);
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : 0;
}

static const char *folder_of(Dwarf_Die *unit)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
}

static const char *full_path(struct module *module, Dwarf_Die *unit, const char *file)
{
    const char *folder = folder_of(unit);
    if (!file || file[0] == '/' || !folder || folder[0] != '/')
        return file;
    return arena_printf(&module->target->arena, "%s/%s", folder, file);
}

void lines_scopes_at(struct module *module, uint64_t address, struct function_scopes *ret)
{
    Dwarf_Die unit;
    ret->count = 0;
    MODULE_READING(module, MODULE_DEBUG, );
    if (find_unit(module, address - module->bias, &unit))
        find_scopes(&unit, address - module->bias, ret);
}

static size_t read_lines(struct module *module, uint64_t address, struct source_position *ret)
{
    address -= module->bias;
    Dwarf_Die unit;
    if (!find_unit(module, address, &unit))
        return 0;
    struct source_position position = {.folder = folder_of(&unit)};
    Dwarf_Line *line = dwarf_getsrc_die(&unit, address);
    if (line && dwarf_lineno(line, &position.line) == 0)
        position.file = full_path(module, &unit, dwarf_linesrc(line, NULL, NULL));
    ret[0] = position;

    struct function_scopes scopes = {0};
    find_scopes(&unit, address, &scopes);
    Dwarf_Files *files = NULL;
    if (dwarf_getsrcfiles(&unit, &files, NULL) != 0 &&
        (dwarf_hasattr(&unit, DW_AT_stmt_list) || dwarf_tag(&unit) == DW_TAG_invalid))
        module_warn_damaged(module, true, "debug information");
    for (size_t i = 0; i < scopes.count; i++) {
        Dwarf_Die *function = &scopes.functions[scopes.count - 1 - i];
        position.function = function_name(function);
        if (dwarf_decl_line(function, &position.definition_line) != 0)
            position.definition_line = 0;
        ret[i] = position;
        position.file = full_path(
            module, &unit, dwarf_filesrc(files, number_of(function, DW_AT_call_file), NULL, NULL));
        position.line = (int)number_of(function, DW_AT_call_line);
    }
    return scopes.count ? scopes.count : 1;
}

struct known_positions {
    size_t count;
    struct source_position items[];
};

size_t lines_at(struct module *module, uint64_t address,
                struct source_position ret[static LINES_MAX_INLINE_DEPTH])
{
    MODULE_READING(module, MODULE_DEBUG, 0);
    struct known_positions *known = address_map_get(&module->positions, address);
    if (known) {
        memcpy(ret, known->items, known->count * sizeof(*ret));
        return known->count;
    }
    size_t count = read_lines(module, address, ret);
    // Here, where a crash is laid to the file: a string in a damaged file may have no end.
    for (size_t i = 0; i < count; i++) {
        ret[i].function = arena_strdup(module->arena, ret[i].function);
        ret[i].file = arena_strdup(module->arena, ret[i].file);
        ret[i].folder = arena_strdup(module->arena, ret[i].folder);
    }
    // Where there are none, a later search for the debug file may try harder.
    if (count) {
        known = arena_alloc(module->arena, sizeof(*known) + count * sizeof(*ret));
        known->count = count;
        memcpy(known->items, ret, count * sizeof(*ret));
        address_map_put(module->arena, &module->positions, address, known);
    }
    return count;
}
