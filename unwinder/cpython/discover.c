#include "unwinder/cpython/discover.h"

#include <ctype.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/object.h"
#include "unwinder/image/instructions.h"
#include "unwinder/image/symbols.h"
#include "unwinder/support/text.h"

enum { MAX_DATA_SIZE = 64 << 20, MAX_INTERPRETERS = 10000 };
enum { MAX_DATA_MAPPINGS = 3, MAX_BARE_DATA_SIZE = 16 << 20, MAX_BARE_SEARCH_SIZE = 256 << 20 };

// The start of _Py_DebugOffsets is the same in every version.
static const char debug_cookie[8] = {'x', 'd', 'e', 'b', 'u', 'g', 'p', 'y'};
enum { DEBUG_VERSION = 8, DEBUG_FREE_THREADED = 16 };

typedef bool match_function(struct cpython *py, uint64_t address);

/** The first aligned address in the module's variables that `matches`, or 0. */
static uint64_t search_data(struct cpython *py, match_function *matches)
{
    vector_each (segment, &py->module->segments) {
        if (segment->type != PT_LOAD || !(segment->protection & PROT_WRITE))
            continue;
        uint64_t start = (py->module->bias + segment->address) & ~7UL;
        for (uint64_t at = start; at - start < MIN(segment->memory_size, MAX_DATA_SIZE); at += 8)
            if (matches(py, at))
                return at;
    }
    return 0;
}

static bool is_debug_offsets(struct cpython *py, uint64_t address)
{
    char found[sizeof(debug_cookie)];
    return target_read(py->target, address, found, sizeof(found)) &&
           memcmp(found, debug_cookie, sizeof(found)) == 0;
}

/** Py_GetVersion() leaves sys.version in a static buffer: "3.8.20 (default, ...) [GCC 12.2.0]". */
static bool take_version_text(struct cpython *py, uint64_t address)
{
    char text[256] = {0}, *rest;
    if (!target_read(py->target, address, text, 2) || !isdigit((unsigned char)text[0]) ||
        text[1] != '.')
        return false;
    target_read_some(py->target, address, text, sizeof(text) - 1);
    unsigned long minor = strtoul(text + 2, &rest, 10);
    unsigned long micro = *rest == '.' ? strtoul(rest + 1, &rest, 10) : ULONG_MAX;
    if (minor > 0xff || micro > 0xff || !strstr(rest, " (") || !strstr(rest, ") ") ||
        !strchr(rest, '['))
        return false;
    uint32_t level = *rest == 'a' ? 0xa0 : *rest == 'b' ? 0xb0 : *rest == 'r' ? 0xc0 : 0xf0;
    if (level != 0xf0)
        level |= strtoul(rest + strspn(rest, "abrc"), NULL, 10) & 0xf;
    py->version = PYTHON_VERSION((uint32_t)text[0] - '0', minor) | micro << 8 | level;
    return true;
}

static bool is_runtime_or_version(struct cpython *py, uint64_t address)
{
    if (!is_debug_offsets(py, address))
        return !py->version && take_version_text(py, address);
    py->runtime = address;
    return true;
}

static const char *format_version(struct arena *arena, uint32_t version)
{
    uint32_t level = version >> 4 & 0xf;
    const char *stage = level == 0xa ? "a" : level == 0xb ? "b" : "rc";
    const char *suffix = level == 0xf ? "" : arena_printf(arena, "%s%u", stage, version & 0xf);
    return arena_printf(arena, "%u.%u.%u%s", version >> 24, version >> 16 & 0xff,
                        version >> 8 & 0xff, suffix);
}

static bool has_modules(struct cpython *py, uint64_t interpreter)
{
    return dict_lookup(py, cpython_field(py, interpreter, py->at.interp_modules), "sys");
}

static bool is_interpreter(struct cpython *py, uint64_t address)
{
    if (address % 8 || !target_mapping(py->target, address))
        return false;
    // Any doubly linked list passes the first check in 3.11, whose two links share an offset.
    uint64_t thread = cpython_field(py, address, py->at.interp_threads);
    return cpython_field(py, thread, py->at.thread_interp) == address && has_modules(py, address);
}

/** From 3.7, the runtime has the newest interpreter and then the main one, which ends the list. */
static bool is_interpreter_list(struct cpython *py, uint64_t address)
{
    uint64_t newest = target_pointer(py->target, address);
    if (!cpython_since(py, 3, 7))
        return is_interpreter(py, newest);
    uint64_t main = target_pointer(py->target, address + 8);
    if (!is_interpreter(py, main))
        return false;
    for (int i = 0; newest != main && has_modules(py, newest) && i < MAX_INTERPRETERS; i++)
        newest = cpython_field(py, newest, py->at.interp_next);
    return newest == main;
}

/** Before 3.7 the list is a static variable, which PyInterpreterState_Head() returns. */
static uint64_t decode_list_address(struct cpython *py)
{
    struct symbol getter;
    if (!symbols_find(py->module, "PyInterpreterState_Head", &getter))
        return 0;
    struct instruction decoded;
    for (uint64_t at = getter.address; at - getter.address < MIN(getter.size, 64);
         at += decoded.size) {
        if (!instructions_decode(py->target, at, &decoded))
            return 0;
        if (decoded.global && decoded.kind == INSTRUCTION_OTHER)
            return decoded.global;
    }
    return 0;
}

static uint64_t find_interpreter_list(struct cpython *py)
{
    if (py->runtime)
        return py->runtime + py->at.runtime_interpreters;
    uint64_t list = cpython_since(py, 3, 7) ? 0 : decode_list_address(py);
    if (!list)
        list = search_data(py, is_interpreter_list);
    if (list && cpython_since(py, 3, 7))
        py->runtime = list - py->at.runtime_interpreters;
    return list;
}

static void identify(struct cpython *py)
{
    struct symbol symbol;
    if (symbols_find(py->module, "_PyRuntime", &symbol))
        py->runtime = symbol.address;
    if (symbols_find(py->module, "Py_Version", &symbol))
        py->version = cpython_small_field(py, symbol.address, 0, 4);
    if (!py->version || !py->runtime)
        search_data(py, is_runtime_or_version);
    if (py->runtime && is_debug_offsets(py, py->runtime)) {
        if (!py->version)
            py->version = cpython_field(py, py->runtime, DEBUG_VERSION);
        py->free_threaded = cpython_field(py, py->runtime, DEBUG_FREE_THREADED);
    }
    if (!cpython_since(py, 3, 0))
        py->unicode_width = symbols_find(py->module, "PyUnicodeUCS2_FromString", &symbol) ? 2 : 4;
}

static void open_module(struct module *module, struct arena *arena, struct cpython *ret)
{
    struct target *target = module->target;
    *ret =
        (struct cpython){.target = target, .arena = arena, .module = module, .state = CPYTHON_IDLE};
    identify(ret);
    if (!ret->version)
        return;
    ret->version_text = format_version(arena, ret->version);
    uint64_t debug_offsets = ret->runtime && is_debug_offsets(ret, ret->runtime) ? ret->runtime : 0;
    struct symbol symbol;
    bool traces_references =
        symbols_find_exported(module, "_Py_ForgetReference", &symbol) && !cpython_since(ret, 3, 13);
    if (traces_references ||
        !layout_find(target, ret->version, ret->free_threaded, debug_offsets, &ret->at)) {
        ret->state = CPYTHON_UNSUPPORTED;
        target_warn(target,
                    "Python %s%s is not supported, so only native frames are shown; pyframes "
                    "knows the releases of %s: try a newer pyframes, or one of those",
                    ret->version_text, traces_references ? " built with Py_TRACE_REFS" : "",
                    layout_known_versions(&target->arena));
        return;
    }
    ret->interpreter_list = find_interpreter_list(ret);
    ret->first_interpreter = cpython_field(ret, ret->interpreter_list, 0);
    if (ret->first_interpreter)
        ret->state = CPYTHON_RUNNING;
    // Without its symbols, a narrow 2.7 is known by sys.maxunicode.
    int64_t largest;
    uint64_t sys =
        ret->unicode_width
            ? dict_lookup(ret, cpython_field(ret, ret->first_interpreter, ret->at.interp_modules),
                          "sys")
            : 0;
    if (sys &&
        object_integer(ret,
                       dict_lookup(ret, cpython_field(ret, sys, ret->at.module_dict), "maxunicode"),
                       &largest))
        ret->unicode_width = largest > UINT16_MAX ? 4 : 2;
}

enum evidence { EVIDENCE_NONE, EVIDENCE_CANNOT_TELL, EVIDENCE_SURE };

static enum evidence evidence_in(struct module *module, bool is_likely)
{
    struct symbol symbol;
    if (!is_likely && !module_has_file(module))
        return EVIDENCE_NONE;
    if (symbols_find_exported(module, "PyInterpreterState_Head", &symbol))
        return EVIDENCE_SURE;
    if (!is_likely)
        return EVIDENCE_NONE;
    // A program that links Python statically need not export it.
    if (!module_is_sound(module, MODULE_FILE))
        return EVIDENCE_CANNOT_TELL;
    if (module_has_file(module))
        return module_has_constant(module->elf, "PYTHONDONTWRITEBYTECODE") ? EVIDENCE_SURE
                                                                           : EVIDENCE_NONE;
    return module->elf ? EVIDENCE_NONE : EVIDENCE_CANNOT_TELL;
}

static bool is_likely_home(const struct module *module)
{
    const char *name = module_name(module);
    return module->target->entry - module->start < module->end - module->start || !*name ||
           strncmp(name, "libpython", strlen("libpython")) == 0;
}

static void find_in_modules(struct modules *modules, struct cpython *ret)
{
    struct target *target = modules->target;
    // There may be several copies, such as a static one and a libpython that an extension links.
    for (int likely = 1; likely >= 0 && ret->state == CPYTHON_ABSENT; likely--) {
        vector_each (mapping, &target->mappings) {
            struct module *module = modules_starting_at(modules, mapping);
            if (!module || is_likely_home(module) != likely)
                continue;
            enum evidence evidence = evidence_in(module, likely);
            if (evidence == EVIDENCE_NONE)
                continue;
            struct cpython found;
            open_module(module, ret->arena, &found);
            if ((evidence == EVIDENCE_SURE || found.version) &&
                (ret->state == CPYTHON_ABSENT || found.state == CPYTHON_RUNNING))
                *ret = found;
            if (ret->state == CPYTHON_RUNNING)
                return;
        }
    }
}

/** Stand in for the image whose variables start at `first`: its .data, and the .bss that follows.
 */
static struct module *module_of_data(struct target *target, const struct mapping *first)
{
    const struct mapping *last = first, *end = vector_end(&target->mappings);
    while (last + 1 < end && last - first < MAX_DATA_MAPPINGS && last[1].start == last->end &&
           (!first->path || last->path))
        last++;
    struct module *module = arena_alloc(&target->arena, sizeof(*module));
    *module = (struct module){.target = target,
                              .arena = &target->arena,
                              .path = first->path,
                              .file.fd = -1,
                              .tried_file = true,
                              .start = first->start,
                              .end = MIN(last->end, first->start + MAX_BARE_DATA_SIZE),
                              .tried_elf = true};
    *vector_push(&target->arena, &module->segments) =
        (struct elf_segment){.type = PT_LOAD,
                             .protection = PROT_READ | PROT_WRITE,
                             .address = module->start,
                             .memory_size = module->end - module->start};
    return module;
}

static bool is_readable(struct target *target, const struct mapping *mapping)
{
    return target_read(target, mapping->start, &(char){0}, 1);
}

/** An image's variables start with read-only tables of pointers. A stack's guard page is empty. */
static bool is_relocated_table(struct target *target, const struct mapping *mapping)
{
    return mapping->protection == PROT_READ &&
           target_pointer(target, mapping->end - 8) + target_pointer(target, mapping->end - 16);
}

/** A core may lack an image's header, and then only the variables that follow its code are left. */
static void find_by_data(struct modules *modules, struct cpython *ret)
{
    struct target *target = modules->target;
    const struct mapping *program = target_mapping(target, target->entry);
    bool has_paths = program && program->path;
    uint64_t searched = 0;
    for (int likely = 1; likely >= 0; likely--) {
        vector_each (mapping, &target->mappings) {
            bool is_likely =
                has_paths
                    ? mapping->path && (strcmp(mapping->path, program->path) == 0 ||
                                        text_starts_with(text_basename(mapping->path), "libpython"))
                    : is_relocated_table(target, mapping);
            bool follows_data = mapping > target->mappings.items &&
                                mapping[-1].end == mapping->start &&
                                is_readable(target, mapping - 1);
            if (is_likely != likely || (has_paths && !(mapping->path && mapping->offset)) ||
                searched > MAX_BARE_SEARCH_SIZE || follows_data || !is_readable(target, mapping) ||
                modules_file_at(modules, mapping->start))
                continue;
            struct module *module = module_of_data(target, mapping);
            searched += module->end - module->start;
            struct cpython found;
            open_module(module, ret->arena, &found);
            if (found.state == CPYTHON_RUNNING) {
                *ret = found;
                return;
            }
        }
    }
}

bool cpython_reopen(const struct cpython *earlier, struct arena *arena, struct cpython *ret)
{
    if (earlier->state != CPYTHON_RUNNING)
        return false;
    *ret = (struct cpython){.target = earlier->module->target,
                            .arena = arena,
                            .state = CPYTHON_RUNNING,
                            .module = earlier->module,
                            .version = earlier->version,
                            .version_text = format_version(arena, earlier->version),
                            .free_threaded = earlier->free_threaded,
                            .at = earlier->at,
                            .runtime = earlier->runtime,
                            .interpreter_list = earlier->interpreter_list,
                            .unicode_width = earlier->unicode_width};
    ret->first_interpreter = cpython_field(ret, ret->interpreter_list, 0);
    return ret->first_interpreter;
}

void cpython_find(struct modules *modules, struct arena *arena, struct cpython *ret)
{
    *ret = (struct cpython){.target = modules->target, .arena = arena};
    find_in_modules(modules, ret);
    if (ret->state == CPYTHON_ABSENT && modules->target->core.time.tv_sec)
        find_by_data(modules, ret);
}
