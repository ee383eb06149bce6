#include "report/fault/clash.h"

#include <string.h>

#include "unwinder/native/linkage.h"
#include "unwinder/native/symbols.h"
#include "unwinder/support/text.h"
#include "unwinder/target/files.h"

enum { MAX_FRAMES = 256, MAX_PRELOAD_SIZE = 64 * 1024 };

/** Libraries exist to replace these. */
static const char replaceable_symbols[] =
    "malloc* calloc realloc* free cfree posix_memalign memalign aligned_alloc valloc pvalloc "
    "_Znw* _Zna* _Zdl* _Zda*";

static bool names_module(const char *list, struct module *module)
{
    AUTO_FREE char *copy = memory_printf("%s", list ? list : "");
    char *rest = copy;
    for (const char *word; (word = strsep(&rest, ": \t\n"));)
        if (*word && linkage_is_called(module, text_basename(word)))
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
           names_module(target_getenv(target, "LD_PRELOAD"), bound) ||
           names_module(preloaded.data, bound);
}

static bool check_call(struct snapshot *snapshot, const struct native_frame *frame,
                       struct clash *ret)
{
    struct modules *modules = &snapshot->modules;
    struct module *caller = frame->module;
    uint64_t slot = linkage_slot_of_call(snapshot->target, frame->registers.value[REGISTER_PC]);
    struct module *bound =
        slot ? modules_file_at(modules, target_pointer(snapshot->target, slot)) : NULL;
    if (!bound || bound == caller || !bound->path || bound == snapshot->python.module ||
        linkage_needs(caller, bound))
        return false;
    const char *symbol = linkage_symbol_of_slot(caller, slot);
    struct module *linked = symbol ? linkage_provider(modules, caller, symbol, bound) : NULL;
    if (!linked || !linked->path || is_deliberate(bound, symbol))
        return false;
    *ret = (struct clash){symbols_display_name(&snapshot->target->arena, symbol), caller->path,
                          linked->path, bound->path};
    return true;
}

bool clash_find(struct snapshot *snapshot, const struct thread *thread, struct clash *ret)
{
    for (size_t i = 1; i < thread->native.frames.count && i < MAX_FRAMES; i++) {
        const struct native_frame *frame = &thread->native.frames.items[i];
        if (frame->module && frame->module->path && frame->module != frame[-1].module &&
            !frame->is_signal && !frame[-1].is_signal && check_call(snapshot, frame, ret))
            return true;
    }
    return false;
}
