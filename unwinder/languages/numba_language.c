#include "unwinder/languages/numba_language.h"

#include <string.h>

#include "unwinder/languages/numba_parallel.h"
#include "unwinder/languages/numba_source.h"
#include "unwinder/languages/numba_values.h"
#include "unwinder/support/text.h"

/** `*owner` is the function as it was written: itself, or the one that a prange loop is in. */
static bool parse_numba_name(struct capture *capture, struct module *module, const char *symbol,
                             struct numba_name *ret, struct numba_name *owner)
{
    struct arena *arena = capture->arena;
    if (!numba_name_parse(arena, symbol, capture->main_module, ret))
        return false;
    *owner = *ret;
    if (ret->is_prange) {
        const char *found = arena_strdup(&capture->snapshot->arena,
                                         numba_parallel_owner(&capture->jit, module, ret));
        numba_name_adopt(arena, ret, found, capture->main_module);
        if (found)
            numba_name_parse(arena, found, NULL, owner);
    }
    return true;
}

static const struct code *source_of(struct capture *capture, const struct numba_name *name)
{
    static const struct code none;
    uint64_t key = address_map_text(name->body);
    const struct code *code = address_map_get(&capture->numba_sources, key);
    if (!code) {
        code = name->is_prange ? NULL : numba_source_find(capture, name);
        address_map_put(capture->arena, &capture->numba_sources, key,
                        (void *)(code ? code : &none));
    }
    return code == &none ? NULL : code;
}

static bool recognise(struct capture *capture, struct module *module, const char *symbol,
                      struct frame *frame)
{
    struct arena *arena = capture->arena;
    struct numba_name numba, owner;
    if (!parse_numba_name(capture, module, symbol, &numba, &owner))
        return false;
    frame->kind = FRAME_NUMBA;
    frame->function = numba.function;
    frame->wrapper = numba.wrapper;
    frame->numba = arena_copy(arena, &numba, sizeof(numba));
    frame->source = source_of(capture, &owner);
    const struct code *method =
        numba_source_find_method(capture, &numba, frame->source, &frame->function);
    if (method && frame->wrapper == NUMBA_BODY)
        frame->wrapper = NUMBA_METHOD_WRAPPER;
    const struct code *written = method ? method : frame->source;
    if (written && !frame->line) {
        frame->file = written->file;
        frame->line = written->first_line;
        frame->line_is_definition = true;
    }
    return true;
}

static const char *name_for_debugger(struct capture *capture, struct module *module,
                                     const char *symbol)
{
    struct numba_name name, owner;
    return parse_numba_name(capture, module, symbol, &name, &owner) ? name.symbol : NULL;
}

static bool is_plumbing(const struct frame *frame)
{
    return frame->module && strstr(frame->module, "/numba/_dispatcher.");
}

/**
 * Numba puts the body of a prange loop in a few lines of its own making, which have no file. DWARF
 * has the user's line numbers under that name, mixed with those first few.
 */
static void translate_line(struct capture *capture __attribute__((unused)),
                           struct module *module __attribute__((unused)),
                           const struct source_position *position, struct frame *frame)
{
    if (!frame->numba || !frame->numba->is_prange || !frame->source || !position->file ||
        strcmp(text_basename(position->file), "<string>") != 0)
        return;
    frame->file = frame->source->file;
    frame->line_is_definition = position->line <= frame->source->first_line;
    frame->line = frame->line_is_definition ? frame->source->first_line : position->line;
}

/** A wrapper stands for its function only where LLVM has inlined that into it and left no trace. */
static void choose_frames(struct stack *stack)
{
    for (size_t i = 1; i < stack->frames.count; i++) {
        struct frame *frame = &stack->frames.items[i], *callee = frame - 1;
        if (frame->wrapper != NUMBA_BODY && callee->kind == FRAME_NUMBA &&
            strcmp(callee->function, frame->function) == 0)
            frame->role = ROLE_PLUMBING;
    }
}

const struct language numba_language = {
    .recognise = recognise,
    .name_for_debugger = name_for_debugger,
    .is_plumbing = is_plumbing,
    .translate_line = translate_line,
    .choose_frames = choose_frames,
    .read_values = numba_values_read,
    .link_threads = numba_parallel_link_threads,
};
