#include "unwinder/capture/describe.h"

#include <inttypes.h>
#include <string.h>

#include "unwinder/capture/numba_parallel.h"
#include "unwinder/capture/numba_source.h"
#include "unwinder/image/cfi.h"
#include "unwinder/image/dynamic.h"
#include "unwinder/image/lines.h"
#include "unwinder/image/module_files.h"
#include "unwinder/image/symbols.h"
#include "unwinder/support/text.h"

struct description {
    struct frame frame;
    struct symbol symbol;
    bool has_lines;
    struct frame *lines; // the inlined frames, and then the frame itself
    size_t line_count;
};

/** `*owner` is the function as it was written: itself, or the one that a prange loop is in. */
static bool parse_numba_name(struct snapshot *snapshot, struct module *module, const char *symbol,
                             struct numba_name *ret, struct numba_name *owner)
{
    struct arena *arena = &snapshot->target->arena;
    if (!numba_name_parse(arena, symbol, snapshot->main_module, ret))
        return false;
    *owner = *ret;
    if (ret->is_prange) {
        const char *found = numba_parallel_owner(&snapshot->jit, module, ret);
        numba_name_adopt(arena, ret, found, snapshot->main_module);
        if (found)
            numba_name_parse(arena, found, NULL, owner);
    }
    return true;
}

const char *describe_symbol(struct module *module, const char *symbol, void *snapshot)
{
    struct numba_name name, owner;
    return parse_numba_name(snapshot, module, symbol, &name, &owner) ? name.symbol : NULL;
}

static const struct code *source_of(struct snapshot *snapshot, const struct numba_name *name)
{
    static const struct code none;
    uint64_t key = address_map_hash(name->body, strlen(name->body));
    const struct code *code = address_map_get(&snapshot->numba_sources, key);
    if (!code) {
        code = name->is_prange ? NULL : numba_source_find(snapshot, name);
        address_map_put(&snapshot->target->arena, &snapshot->numba_sources, key,
                        (void *)(code ? code : &none));
    }
    return code == &none ? NULL : code;
}

static void name_frame(struct snapshot *snapshot, struct module *module, const char *symbol,
                       struct frame *frame)
{
    struct arena *arena = &snapshot->target->arena;
    struct numba_name numba, owner;
    if (!parse_numba_name(snapshot, module, symbol, &numba, &owner)) {
        frame->function = symbols_display_name(arena, symbol);
        return;
    }
    frame->kind = FRAME_NUMBA;
    frame->function = numba.function;
    frame->wrapper = numba.wrapper;
    frame->numba = arena_copy(arena, &numba, sizeof(numba));
    frame->source = source_of(snapshot, &owner);
    const struct code *method =
        numba_source_find_method(snapshot, &numba, frame->source, &frame->function);
    if (method && frame->wrapper == NUMBA_BODY)
        frame->wrapper = NUMBA_METHOD_WRAPPER;
    const struct code *written = method ? method : frame->source;
    if (written && !frame->line) {
        frame->file = written->file;
        frame->line = written->first_line;
        frame->line_is_definition = true;
    }
}

bool describe_is_driver(const struct module *module)
{
    return text_matches_any(module_name(module), "libcuda.so* libcudadebugger.so* libnvidia-*");
}

static void describe_nameless(struct module *module, uint64_t address, struct frame *frame)
{
    uint64_t size;
    if (!cfi_function_at(module, address, &frame->entry, &size))
        frame->entry = 0;
    if (!frame->entry || !describe_is_driver(module))
        return;
    const char *soname = dynamic_soname(module);
    frame->function =
        arena_printf(&module->target->arena, "%s+0x%" PRIx64,
                     *soname ? soname : module_name(module), frame->entry - module->bias);
}

static struct description *description_of(struct snapshot *snapshot,
                                          const struct native_frame *native)
{
    struct arena *arena = &snapshot->target->arena;
    struct description *known = address_map_get(&snapshot->descriptions, native->instruction);
    if (known)
        return known;
    known = arena_alloc(arena, sizeof(*known));
    struct module *module = native->module;
    const struct mapping *mapping = target_mapping(snapshot->target, native->instruction);
    known->frame.kind = module && module->jit ? FRAME_JIT : FRAME_NATIVE;
    known->frame.module = module ? module->path : mapping ? mapping->path : NULL;
    if (native->is_signal)
        known->frame.function = "<signal handler called>";
    else if (module && symbols_at(module, native->instruction, &known->symbol))
        name_frame(snapshot, module, known->symbol.name, &known->frame);
    else if (module && module->path)
        describe_nameless(module, native->instruction, &known->frame);
    address_map_put(arena, &snapshot->descriptions, native->instruction, known);
    return known;
}

struct frame describe_frame(struct snapshot *snapshot, const struct native_frame *native)
{
    struct frame frame = description_of(snapshot, native)->frame;
    frame.native = native;
    return frame;
}

static void find_lines(struct snapshot *snapshot, const struct native_frame *native,
                       struct description *description)
{
    struct source_position positions[LINES_MAX_INLINE_DEPTH];
    size_t count = lines_at(native->module, native->instruction, positions);
    description->has_lines = true;
    description->line_count = count;
    description->lines = arena_alloc(&snapshot->target->arena, count * sizeof(struct frame));
    for (size_t i = 0; i < count; i++) {
        struct frame *frame = &description->lines[i];
        *frame = description->frame;
        frame->inlined = i + 1 < count;
        if (frame->inlined)
            *frame = (struct frame){.kind = frame->numba ? FRAME_JIT : frame->kind,
                                    .module = frame->module,
                                    .inlined = true};
        // Line 0 is code that the compiler could not place, for which the definition is the best.
        if (positions[i].line || !frame->line_is_definition) {
            frame->file = positions[i].file;
            frame->line = positions[i].line;
            frame->line_is_definition = false;
        }
        if ((!frame->function || frame->entry) && positions[i].function) {
            name_frame(snapshot, native->module, positions[i].function, frame);
            frame->entry = 0;
        }
    }
}

/** Their debug information is large, and would take most of a report's time to say little. */
static bool is_runtime(const struct snapshot *snapshot, const struct module *module)
{
    return text_matches_any(
               module_name(module),
               "libc.* libc-* ld-* libpthread* libm.* libm-* libstdc++* libgcc_s* libgomp*") ||
           (module == snapshot->python.module &&
            text_matches_any(module_name(module), "python* libpython*"));
}

static bool wants_lines(const struct snapshot *snapshot, const struct thread *thread,
                        const struct frame *frame, enum describe_part part)
{
    const struct target_signal *signal = &snapshot->target->signal;
    const struct snapshot_options *options = &snapshot->options;
    if (!frame->native || !frame->native->module || frame->native->is_signal)
        return false;
    if (frame->native->module->jit || part == LINES_OF_JIT_CODE)
        return frame->native->module->jit && part == LINES_OF_JIT_CODE;
    if (!options->native_lines || options->native_plumbing)
        return options->native_lines;
    bool has_trapped = signal->number && signal->code > 0 && signal->tid == thread->os.tid &&
                       frame->native == thread->native.frames.items;
    return frame->role == ROLE_SHOWN &&
           (has_trapped || !is_runtime(snapshot, frame->native->module));
}

void describe_lines(struct snapshot *snapshot, struct thread *thread, enum describe_part part)
{
    struct arena *arena = &snapshot->target->arena;
    bool has_any = false;
    vector_each (frame, &thread->frames)
        has_any |= wants_lines(snapshot, thread, frame, part);
    if (!has_any)
        return;
    __typeof__(thread->frames) plain = thread->frames;
    vector_reserve(arena, &thread->frames, plain.count + plain.count / 8);
    vector_each (frame, &plain) {
        struct description *description = wants_lines(snapshot, thread, frame, part)
                                              ? description_of(snapshot, frame->native)
                                              : NULL;
        if (description && !description->has_lines)
            find_lines(snapshot, frame->native, description);
        if (!description || !description->line_count) {
            *vector_push(arena, &thread->frames) = *frame;
            continue;
        }
        for (size_t i = 0; i < description->line_count; i++) {
            struct frame *added = vector_push(arena, &thread->frames);
            *added = description->lines[i];
            added->native = frame->native;
            added->role = frame->role;
        }
    }
}

uint64_t describe_frame_size(struct snapshot *snapshot, struct module *module, const char *name)
{
    struct symbol function;
    if (!symbols_find_exported(module, name, &function))
        return 0;
    const struct cfi_row *row =
        cfi_row_at(&snapshot->modules, function.address + function.size / 2);
    return row && row->cfa_register == REGISTER_SP ? row->cfa.offset : 0;
}

uint64_t describe_entry(struct snapshot *snapshot, const struct native_frame *native)
{
    struct description *description = description_of(snapshot, native);
    struct symbol *symbol = &description->symbol;
    if (description->frame.entry && description->frame.function)
        return description->frame.entry;
    const char *cold = symbol->name ? strstr(symbol->name, ".cold") : NULL;
    // With DWARF, a debugger knows the cold part for a part of its function.
    if (cold && module_dwarf(native->module)) {
        AUTO_FREE char *name = memory_printf("%.*s", (int)(cold - symbol->name), symbol->name);
        struct symbol hot;
        if (symbols_find(native->module, name, &hot))
            *symbol = hot;
    }
    return symbol->address;
}
