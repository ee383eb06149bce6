#include "unwinder/frames/describe.h"

#include <inttypes.h>
#include <string.h>

#include "unwinder/frames/plumbing.h"
#include "unwinder/image/cfi.h"
#include "unwinder/image/demangle.h"
#include "unwinder/image/dynamic.h"
#include "unwinder/image/lines.h"
#include "unwinder/image/module_files.h"
#include "unwinder/image/symbols.h"
#include "unwinder/languages/languages.h"
#include "unwinder/support/text.h"

struct description {
    struct frame frame;
    struct symbol symbol;
    bool has_lines;
    struct frame *lines; // the inlined frames, and then the frame itself
    size_t line_count;
};

static void name_frame(struct capture *capture, struct module *module, const char *symbol,
                       struct frame *frame)
{
    // What a language makes of the name may point into it.
    symbol = arena_strdup(capture->arena, symbol);
    for (const struct language *const *language = languages; *language; language++)
        if ((*language)->recognise(capture, module, symbol, frame))
            return;
    frame->function = demangle_symbol(capture->arena, symbol);
}

const char *describe_symbol(struct module *module, const char *symbol, void *capture)
{
    const char *name = NULL;
    for (const struct language *const *language = languages; *language && !name; language++)
        if ((*language)->name_for_debugger)
            name = (*language)->name_for_debugger(capture, module, symbol);
    return name;
}

/** Whether the module is part of NVIDIA's driver, whose functions go by their offsets. */
static bool describe_is_driver(const struct module *module)
{
    return text_matches_any(module_name(module), "libcuda.so* libcudadebugger.so* libnvidia-*");
}

static void describe_nameless(struct capture *capture, struct module *module, uint64_t address,
                              struct frame *frame)
{
    uint64_t size;
    if (!cfi_function_at(module, address, &frame->entry, &size))
        frame->entry = 0;
    for (const struct language *const *language = languages; *language; language++)
        if (frame->entry && (*language)->recognise_nameless)
            (*language)->recognise_nameless(capture, module, frame);
    if (!frame->entry || !describe_is_driver(module))
        return;
    const char *soname = dynamic_soname(module);
    frame->function =
        arena_printf(capture->arena, "%s+0x%" PRIx64, *soname ? soname : module_name(module),
                     frame->entry - module->bias);
}

static struct description *description_of(struct capture *capture,
                                          const struct native_frame *native)
{
    struct arena *arena = capture->arena;
    struct description *known = address_map_get(&capture->descriptions, native->instruction);
    if (known)
        return known;
    known = arena_alloc(arena, sizeof(*known));
    struct module *module = native->module;
    const struct mapping *mapping = target_mapping(capture->target, native->instruction);
    known->frame.kind = module && module->jit ? FRAME_JIT : FRAME_NATIVE;
    known->frame.module = arena_strdup(&capture->snapshot->arena, module    ? module->path
                                                                  : mapping ? mapping->path
                                                                            : NULL);
    known->frame.is_in_image = module && module->path;
    known->frame.bias = module ? module->bias : 0;
    known->frame.code = native->instruction;
    if (native->is_signal)
        known->frame.function = "<signal handler called>";
    else if (module && symbols_at(module, native->instruction, &known->symbol))
        name_frame(capture, module, known->symbol.name, &known->frame);
    else if (module && module->path)
        describe_nameless(capture, module, native->instruction, &known->frame);
    address_map_put(arena, &capture->descriptions, native->instruction, known);
    return known;
}

struct frame describe_frame(struct capture *capture, const struct native_frame *native)
{
    struct frame frame = description_of(capture, native)->frame;
    frame.native = native;
    frame.pc = native->registers.value[REGISTER_PC];
    return frame;
}

static void find_lines(struct capture *capture, const struct native_frame *native,
                       struct description *description)
{
    struct source_position positions[LINES_MAX_INLINE_DEPTH];
    size_t count = lines_at(native->module, native->instruction, positions);
    description->has_lines = true;
    description->line_count = count;
    description->lines = arena_alloc(capture->arena, count * sizeof(struct frame));
    for (size_t i = 0; i < count; i++) {
        struct frame *frame = &description->lines[i];
        *frame = description->frame;
        frame->inlined = i + 1 < count;
        if (frame->inlined)
            *frame = (struct frame){.kind = frame->numba ? FRAME_JIT : frame->kind,
                                    .module = frame->module,
                                    .is_in_image = frame->is_in_image,
                                    .bias = frame->bias,
                                    .code = frame->code,
                                    .inlined = true};
        // Line 0 is code that the compiler could not place, for which the definition is the best.
        if (positions[i].line || !frame->line_is_definition) {
            frame->file = arena_strdup(&capture->snapshot->arena, positions[i].file);
            frame->line = positions[i].line;
            frame->line_is_definition = false;
        }
        if ((!frame->function || frame->entry) && positions[i].function) {
            name_frame(capture, native->module, positions[i].function, frame);
            frame->entry = 0;
        }
        for (const struct language *const *language = languages; *language; language++)
            if ((*language)->translate_line)
                (*language)->translate_line(capture, native->module, &positions[i], frame);
    }
}

/** The interpreter and the C runtime have large debug information, which is slow and says little.
 */
static bool is_runtime(const struct capture *capture, const struct module *module)
{
    return text_matches_any(
               module_name(module),
               "libc.* libc-* ld-* libpthread* libm.* libm-* libstdc++* libgcc_s* libgomp*") ||
           (module == capture->python.module && plumbing_is_interpreter_alone(module));
}

static bool wants_lines(const struct capture *capture, const struct thread *thread,
                        const struct frame *frame, enum describe_part part)
{
    const struct fatal_signal *signal = &capture->target->signal;
    const struct capture_options *options = &capture->options;
    if (!frame->native || !frame->native->module || frame->native->is_signal)
        return false;
    if (frame->native->module->jit || part == LINES_OF_JIT_CODE)
        return frame->native->module->jit && part == LINES_OF_JIT_CODE;
    for (const struct language *const *language = languages; *language; language++)
        if ((*language)->needs_lines && (*language)->needs_lines(frame))
            return true;
    if (!options->native_lines || options->native_plumbing)
        return options->native_lines;
    bool has_trapped = signal->number && signal->code > 0 && signal->tid == thread->os.tid &&
                       frame->native == thread->native.frames.items;
    return frame->role == ROLE_SHOWN &&
           (has_trapped || !is_runtime(capture, frame->native->module));
}

static void add_lines(struct capture *capture, struct thread *thread, enum describe_part part)
{
    struct arena *arena = capture->arena;
    bool has_any = false;
    vector_each (frame, &thread->stack.frames)
        has_any |= wants_lines(capture, thread, frame, part);
    if (!has_any)
        return;
    __typeof__(thread->stack.frames) plain = thread->stack.frames;
    vector_reserve(arena, &thread->stack.frames, plain.count + plain.count / 8);
    vector_each (frame, &plain) {
        struct description *description = wants_lines(capture, thread, frame, part)
                                              ? description_of(capture, frame->native)
                                              : NULL;
        if (description && !description->has_lines)
            find_lines(capture, frame->native, description);
        if (!description || !description->line_count) {
            *vector_push(arena, &thread->stack.frames) = *frame;
            continue;
        }
        for (size_t i = 0; i < description->line_count; i++) {
            struct frame *added = vector_push(arena, &thread->stack.frames);
            *added = description->lines[i];
            added->native = frame->native;
            added->pc = frame->pc;
            added->role = frame->role;
        }
    }
}

void describe_lines(struct capture *capture, struct thread *thread, enum describe_part part)
{
    add_lines(capture, thread, part);
    if (part == LINES_OF_FILES)
        plumbing_mark_inlined(&thread->stack);
}

uint64_t describe_frame_size(struct module *module, const char *name)
{
    struct symbol function;
    if (!symbols_find_exported(module, name, &function))
        return 0;
    const struct cfi_row *row = cfi_row_at(module, function.address + function.size / 2);
    return row && row->cfa_register == REGISTER_SP ? row->cfa.offset : 0;
}

uint64_t describe_entry(struct capture *capture, const struct native_frame *native)
{
    struct description *description = description_of(capture, native);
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
