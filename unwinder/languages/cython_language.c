#include "unwinder/languages/cython_language.h"

#include <string.h>

#include "unwinder/image/demangle.h"
#include "unwinder/languages/cython_lines.h"
#include "unwinder/support/text.h"

/** A name may take a search of the module's symbols, so the program remembers it. */
static const struct cython_name *name_of(struct program *program, struct module *module,
                                         const char *symbol)
{
    uint64_t key = address_map_text(symbol) ^ module->key;
    struct cython_name *name = address_map_get(&program->cython_names, key);
    if (!name) {
        name = arena_alloc(module->arena, sizeof(*name));
        cython_name_parse(module, symbol, name);
        address_map_put(module->arena, &program->cython_names, key, name);
    }
    return name->function ? name : NULL;
}

static void set_origin(struct capture *capture, struct frame *frame, const char *file, int line)
{
    struct frame_source source = {
        .language = "cython",
        .function = arena_strdup(&capture->snapshot->arena, frame->cython->function),
        .file = arena_strdup(&capture->snapshot->arena, file),
        .line = line};
    frame->origin = arena_copy(capture->arena, &source, sizeof(source));
}

static bool recognise(struct capture *capture, struct module *module, const char *symbol,
                      struct frame *frame)
{
    if (module->jit || !module->path || !strstr(symbol, "__pyx_"))
        return false;
    frame->cython = name_of(capture->program, module, symbol);
    if (!frame->cython)
        return false;
    frame->function = demangle_symbol(capture->arena, symbol);
    set_origin(capture, frame, NULL, 0);
    return true;
}

static bool is_cythons(struct program *program, struct module *module)
{
    bool *answer = address_map_get(&program->cython_modules, module->start);
    if (!answer) {
        answer = arena_alloc(module->arena, sizeof(*answer));
        *answer = cython_name_is_in(module);
        address_map_put(module->arena, &program->cython_modules, module->start, answer);
    }
    return *answer;
}

static void recognise_nameless(struct capture *capture, struct module *module, struct frame *frame)
{
    if (!is_cythons(capture->program, module))
        return;
    struct cython_name *name = address_map_get(&capture->program->cython_names, frame->entry);
    if (!name) {
        name = arena_alloc(module->arena, sizeof(*name));
        cython_name_of_entry(module, frame->entry, name);
        address_map_put(module->arena, &capture->program->cython_names, frame->entry, name);
    }
    if (name->function) {
        frame->cython = name;
        set_origin(capture, frame, NULL, 0);
    }
}

/** The user's functions may be inlined into others too, such as the slots of a type. */
static bool needs_lines(const struct frame *frame)
{
    return frame->function && text_starts_with(frame->function, "__pyx_");
}

static void translate_line(struct capture *capture, struct module *module,
                           const struct source_position *position, struct frame *frame)
{
    const char *file;
    int line;
    if (frame->cython && frame->cython->c_function &&
        cython_lines_find(capture->program, module, frame->cython, position, &file, &line))
        set_origin(capture, frame, file, line);
    // GCC splits a function in two, and may then inline the second part back into the first.
    frame->is_at_entry = position->line && position->line == position->definition_line;
}

static bool is_openmp(const struct frame *frame)
{
    return frame->native && frame->module &&
           text_matches_any(text_basename(frame->module), "libgomp* libomp* libiomp*");
}

/** Whether the two frames are one call of a function, and not a recursion. */
static bool is_same_call(const struct frame *frame, const struct frame *callee)
{
    const struct cython_name *outer = frame->cython, *inner = callee->cython;
    if (!inner || strcmp(outer->function, inner->function) != 0)
        return false;
    if (outer->layer != inner->layer)
        return outer->layer < inner->layer;
    return (inner->is_outlined && !outer->is_outlined) || frame->is_at_entry;
}

static void choose_frames(struct stack *stack)
{
    const struct frame *callee = NULL;
    vector_each (frame, &stack->frames) {
        if (frame->cython && callee && is_same_call(frame, callee)) {
            frame->origin = NULL;
            frame->role = ROLE_PLUMBING;
        }
        if (!is_openmp(frame))
            callee = frame;
    }
}

const struct language cython_language = {
    .recognise = recognise,
    .recognise_nameless = recognise_nameless,
    .needs_lines = needs_lines,
    .translate_line = translate_line,
    .choose_frames = choose_frames,
};
