#include "unwinder/faults/clash.h"

#include <string.h>

#include "unwinder/image/demangle.h"
#include "unwinder/image/dynamic.h"
#include "unwinder/image/environment.h"
#include "unwinder/image/instructions.h"
#include "unwinder/image/linkage.h"
#include "unwinder/image/symbols.h"
#include "unwinder/support/text.h"
#include "unwinder/target/files.h"

enum { MAX_FRAMES = 256, MAX_LOCALE_FRAMES = 16, MAX_PRELOAD_SIZE = 64 * 1024 };

/** Libraries exist to replace these. */
static const char replaceable_symbols[] =
    "malloc* calloc realloc* free cfree posix_memalign memalign aligned_alloc valloc pvalloc "
    "_Znw* _Zna* _Zdl* _Zda*";

static bool names_module(const char *list, struct module *module)
{
    AUTO_FREE char *copy = memory_printf("%s", list ? list : "");
    char *rest = copy;
    for (const char *word; (word = strsep(&rest, ": \t\n"));)
        if (*word && dynamic_is_called(module, text_basename(word)))
            return true;
    return false;
}

static bool is_deliberate(struct module *bound, const char *symbol)
{
    struct target *target = bound->target;
    AUTO_BUFFER struct buffer preloaded = {0};
    files_read(target, "/etc/ld.so.preload", MAX_PRELOAD_SIZE, &preloaded);
    return text_matches_any(symbol, replaceable_symbols) ||
           target->entry - bound->start < bound->end - bound->start ||
           text_matches_any(module_name(bound), "libasan* libtsan* libclang_rt* libpthread*") ||
           names_module(environment_at_start(target, "LD_PRELOAD"), bound) ||
           names_module(preloaded.data, bound);
}

static struct clash clash_of(struct capture *capture, const char *symbol,
                             const struct module *caller, const struct module *linked,
                             const struct module *bound, bool is_data)
{
    struct snapshot *snapshot = capture->snapshot;
    return (struct clash){demangle_symbol(capture->arena, symbol),
                          arena_strdup(&snapshot->arena, caller->path),
                          arena_strdup(&snapshot->arena, linked->path),
                          arena_strdup(&snapshot->arena, bound->path), is_data};
}

static bool check_call(struct capture *capture, const struct native_frame *frame, struct clash *ret)
{
    struct modules *modules = capture->modules;
    struct module *caller = frame->module;
    uint64_t table_entry =
        instructions_table_entry_of_call(capture->target, frame->registers.value[REGISTER_PC]);
    struct module *bound =
        table_entry ? modules_file_at(modules, target_pointer(capture->target, table_entry)) : NULL;
    if (!bound || bound == caller || !bound->path || bound == capture->python.module ||
        dynamic_needs(caller, bound))
        return false;
    // A library may replace a function of one that it links, as libc does the dynamic loader's.
    if (dynamic_needs(bound, caller))
        return false;
    const char *symbol = linkage_symbol_of_table_entry(caller, table_entry);
    struct module *linked = symbol ? linkage_provider(modules, caller, symbol, bound) : NULL;
    if (!linked || !linked->path || is_deliberate(bound, symbol))
        return false;
    *ret = clash_of(capture, symbol, caller, linked, bound, false);
    return true;
}

bool clash_find(struct capture *capture, const struct thread *thread, struct clash *ret)
{
    for (size_t i = 1; i < thread->native.frames.count && i < MAX_FRAMES; i++) {
        const struct native_frame *frame = &thread->native.frames.items[i];
        if (frame->module && frame->module->path && frame->module != frame[-1].module &&
            !frame->is_signal && !frame[-1].is_signal && check_call(capture, frame, ret))
            return true;
    }
    return false;
}

static bool uses_locale(const char *function)
{
    static const char *const parts[] = {"_M_insert", "_M_extract", "num_put", "num_get",
                                        "codecvt",   "ctype",      "facet",   "locale",
                                        "numpunct",  "collate",    "bad_cast"};
    for (size_t i = 0; function && i < COUNT_OF(parts); i++)
        if (text_starts_with(function, "std::") && strstr(function, parts[i]))
            return true;
    return false;
}

bool clash_find_in_locale(struct capture *capture, const struct frame *frame,
                          const struct frame *end, struct clash *ret)
{
    for (int i = 0; frame < end && frame->native && i < MAX_LOCALE_FRAMES; frame++, i++) {
        struct module *own = frame->native->module;
        if (!own || !own->path || !uses_locale(frame->function))
            continue;
        // Each facet's `id` is its index in tables that every copy of the library keeps for itself.
        uint64_t address;
        const char *symbol = linkage_displaced_variable(own, "_ZNSt", "2idE", &address);
        struct module *bound = symbol ? modules_file_at(capture->modules, address) : NULL;
        // An executable may hold a library's variables, and a library may repeat a template's.
        if (!bound || !bound->path || dynamic_needs(own, bound) || dynamic_needs(bound, own) ||
            !symbols_find(own, "_ZNSt6locale7classicEv", &(struct symbol){0}))
            continue;
        *ret = clash_of(capture, symbol, own, own, bound, true);
        return true;
    }
    return false;
}
