#include "debugger/control/native_entries.h"

#include <dwarf.h>
#include <string.h>
#include <unistd.h>

#include "debugger/control/breakpoints/internal_breakpoints.h"
#include "debugger/control/breakpoints/notices.h"
#include "debugger/control/breakpoints/rows.h"
#include "debugger/control/breakpoints/rows_file.h"
#include "unwinder/frames/plumbing.h"
#include "unwinder/image/lines.h"
#include "unwinder/image/module_files.h"
#include "unwinder/image/symbols.h"
#include "unwinder/jit/list.h"
#include "unwinder/jit/numba_name.h"
#include "unwinder/languages/cython_name.h"
#include "unwinder/support/source_path.h"
#include "unwinder/support/text.h"

/** The debugger takes about half a millisecond to set each. */
enum { MAX_ENTRIES_OF_MODULE = 2000 };

struct entries {
    VECTOR(uint64_t) list;
};

struct search {
    struct arena *arena;
    struct program *program;
    struct module *module;
    bool is_cythons;
    struct address_map seen; // functions, by their start
    struct entries *found;
};

static bool is_installed(const char *path)
{
    return source_path_is_in_library(path) ||
           text_matches_any(path, "/usr/lib* /lib/* /lib64/* /usr/local/cuda*");
}

/** Headers of the system, the compiler, Python and packages such as pybind11 are not the user's. */
static bool is_users_source(const char *path)
{
    static const char *const others[] = {
        "/include/c++/", "/include/python", "/lib/gcc/", "/lib/clang/", "/sysroot/",
        "/pybind11/",    "/nanobind/",      "/rustc/",   "/.cargo/",    "/crtstuff.c"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (strstr(path, others[i]))
            return false;
    return *path != '<' && !is_installed(path) && !text_starts_with(path, "/usr/include/");
}

/** Cython's file has its helpers and its unpacking of arguments beside the user's functions. */
static bool is_cython_body(struct module *module, uint64_t address)
{
    struct source_position positions[LINES_MAX_INLINE_DEPTH];
    return lines_at(module, address, positions) && positions->function &&
           (strstr(positions->function, "__pyx_pf_") || strstr(positions->function, "__pyx_f_") ||
            strstr(positions->function, "__pyx_gb_") ||
            strstr(positions->function, "__pyx_lambda_"));
}

static bool may_be_users(const struct search *search, const char *symbol)
{
    struct numba_name numba;
    struct cython_name cython;
    if (search->module->jit)
        return numba_name_parse(search->arena, symbol, NULL, &numba) && numba.wrapper == NUMBA_BODY;
    if (search->is_cythons && strcasestr(symbol, "__pyx_"))
        return cython_name_parse(search->module, symbol, &cython) && cython.layer != CYTHON_MODULE;
    return !strstr(symbol, ".cold");
}

/** A function's entry is its first line of the user's, which may be inlined into a binding's glue.
 */
static void add_unit(struct search *search, Dwarf_Die *unit)
{
    Dwarf_Lines *lines;
    size_t count = 0;
    if (dwarf_getsrclines(unit, &lines, &count) != 0)
        return;
    struct symbol function = {0};
    bool is_open = false;
    for (size_t i = 0; i < count && search->found->list.count <= MAX_ENTRIES_OF_MODULE; i++) {
        Dwarf_Line *line = dwarf_onesrcline(lines, i);
        Dwarf_Addr address;
        bool is_statement, is_end;
        if (dwarf_lineaddr(line, &address) != 0 ||
            dwarf_linebeginstatement(line, &is_statement) != 0 ||
            dwarf_lineendsequence(line, &is_end) != 0 || !is_statement || is_end)
            continue;
        address += search->module->bias;
        if (address - function.address >= function.size)
            is_open = symbols_at(search->module, address, &function) &&
                      !address_map_get(&search->seen, function.address) &&
                      may_be_users(search, function.name);
        const char *file = is_open ? dwarf_linesrc(line, NULL, NULL) : NULL;
        if (!file || !is_users_source(file) ||
            (search->is_cythons && strstr(function.name, "__pyx_") &&
             !is_cython_body(search->module, address)))
            continue;
        is_open = false;
        address_map_put(search->arena, &search->seen, function.address, search);
        *vector_push(search->arena, &search->found->list) = address;
    }
}

/** Where the lines are known, a Cython function's entry is its first. */
static void add_cython_starts(struct search *search)
{
    struct cython_starts starts = {0};
    struct address_map firsts = {0};
    struct symbol function;
    cython_starts_find(search->program, search->module, (struct cython_wish){0}, search->arena,
                       &starts);
    vector_each (start, &starts.list) {
        if (!start->is_first || !symbols_at(search->module, start->address, &function) ||
            !may_be_users(search, function.name))
            continue;
        const struct cython_start *first = address_map_get(&firsts, function.address);
        if (!first || start->depth < first->depth ||
            (start->depth == first->depth && start->line < first->line))
            address_map_put(search->arena, &firsts, function.address, start);
    }
    vector_each (start, &starts.list) {
        if (!symbols_at(search->module, start->address, &function) ||
            address_map_get(&firsts, function.address) != start)
            continue;
        address_map_put(search->arena, &search->seen, function.address, search);
        *vector_push(search->arena, &search->found->list) = start->address;
    }
}

static bool has_source(Dwarf_Die *unit)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_diename(unit),
               *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    AUTO_FREE char *path = name && (*name == '/' || !folder) ? memory_printf("%s", name)
                           : name                            ? memory_printf("%s/%s", folder, name)
                                                             : NULL;
    return path && access(path, R_OK) == 0;
}

/** Many installed libraries have line information. One is the user's if its source is here. */
static void add_module(struct search *search, bool needs_source)
{
    struct module *module = search->module;
    Elf *elf = module->jit || module_has_file(module) ? module_elf(module) : NULL;
    MODULE_READING(module, MODULE_DEBUG, );
    Dwarf *dwarf = elf && (module_find_section(elf, ".debug_info") || !needs_source)
                       ? module_dwarf(module)
                       : NULL;
    Dwarf_Die die;
    search->is_cythons = dwarf && !module->jit && cython_name_is_in(module);
    if (search->is_cythons && !needs_source)
        add_cython_starts(search);
    for (Dwarf_CU *unit = NULL;
         dwarf && dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;) {
        if (!needs_source || has_source(&die))
            add_unit(search, &die);
        module->target->progress();
    }
}

/** What has been found in each module, by its key and its place. It lasts for one program. */
static struct {
    uint64_t mark;
    struct arena arena;
    struct address_map modules;
} known;

struct gathering {
    struct control *control;
    struct request *request;
    struct entries all;
};

static bool gather(struct module *module, void *context)
{
    struct gathering *gathering = context;
    if (known.mark != gathering->control->mailbox.mark) {
        arena_deinit(&known.arena);
        known = (__typeof__(known)){.mark = gathering->control->mailbox.mark};
    }
    struct entries *own = address_map_get(&known.modules, module->key + module->start);
    if (!own) {
        // conda keeps the libraries that Python needs in the folder that has its own.
        const char *python = gathering->control->inferior.py.module->path;
        size_t prefix = python && strlen(python) > strlen(text_basename(python)) + strlen("bin/")
                            ? text_basename(python) - python - strlen("bin/")
                            : 0;
        bool needs_source =
            !module->jit &&
            (is_installed(module->path) || (prefix && strncmp(module->path, python, prefix) == 0 &&
                                            text_starts_with(module->path + prefix, "lib")));
        own = arena_alloc(&known.arena, sizeof(*own));
        address_map_put(&known.arena, &known.modules, module->key + module->start, own);
        add_module(&(struct search){.arena = &known.arena,
                                    .program = gathering->control->inferior.program,
                                    .module = module,
                                    .found = own},
                   needs_source);
        if (own->list.count > MAX_ENTRIES_OF_MODULE) {
            own->list.count = 0;
            notices_say(
                gathering->control, gathering->request,
                "a step does not enter %s, which has over %d functions; set a breakpoint there.",
                module_name(module), MAX_ENTRIES_OF_MODULE);
        }
    }
    vector_each (address, &own->list)
        *vector_push(&gathering->request->arena, &gathering->all.list) = *address;
    return false;
}

static void gather_unless_pythons(struct module *module, struct gathering *gathering)
{
    if (module && module != gathering->control->inferior.py.module &&
        !plumbing_is_interpreter_alone(module) && !strstr(module->path, "/lib-dynload/") &&
        !text_matches_any(module_name(module), "libc.* libc-* ld-*"))
        gather(module, gathering);
}

bool native_entries_include(struct control *control, struct request *request, uint64_t address)
{
    struct module *module = modules_at(&control->inferior.program->modules, address);
    struct gathering gathering = {control, request, {{0}}};
    struct symbol function;
    if (!module || !module->path || !symbols_at(module, address, &function))
        return false;
    gather_unless_pythons(module, &gathering);
    vector_each (entry, &gathering.all.list)
        if (*entry - function.address < function.size)
            return true;
    return false;
}

void native_entries_update(struct control *control, struct request *request)
{
    struct inferior *inferior = &control->inferior;
    struct modules *modules = &inferior->program->modules;
    struct gathering gathering = {control, request, {{0}}};
    vector_each (mapping, &inferior->target->mappings)
        if (mapping->path && *mapping->path == '/')
            gather_unless_pythons(modules_starting_at(modules, mapping), &gathering);
    struct jit_list jit;
    jit_list_init(&jit, modules);
    jit_list_search_all(&jit, ".debug_line", gather, &gathering);
    jit_list_deinit(&jit);

    const struct entries *all = &gathering.all;
    uint64_t hash = address_map_hash(all->list.items, all->list.count * sizeof(uint64_t));
    if (control->step.native_set && hash == control->rows.entries_hash)
        return;
    control->rows.entries_hash = hash;
    control->step.native_set = all->list.count ? rows_virtual_address(control) : 0;
    if (!control->step.native_set)
        return;
    AUTO_BUFFER struct buffer file = {0};
    rows_file_write_set(
        inferior->target->arch, control->step.native_set,
        arena_printf(&request->arena, INTERNAL_SET_FORMAT, control->step.native_set),
        all->list.items, all->list.count, false, &file);
    rows_load(control, request, control->step.native_set, &file);
}
