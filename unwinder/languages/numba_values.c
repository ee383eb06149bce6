#include "unwinder/languages/numba_values.h"

#include <string.h>

#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/object.h"
#include "unwinder/cpython/repr/repr_scalar.h"
#include "unwinder/languages/numba_arrays.h"
#include "unwinder/support/text.h"

enum { MAX_DISPATCHER_FRAMES = 3 };

/** In a code object's flags. */
enum { HAS_STAR_PARAMETER = 4 };

/** Counts the arguments that could be checked in `*checked`. */
static bool has_type(struct cpython *py, uint64_t object, const char *numba_type, int *checked)
{
    const struct object_type *type = object_type_of(py, object);
    if (!type)
        return false;
    bool is_array = text_matches_any(numba_type, "array(* readonly* unaligned*");
    if (!is_array && !text_matches_any(numba_type, "int* uint* float* complex* bool"))
        return true;
    ++*checked;
    if (is_array)
        return type->kind == OBJECT_ARRAY;
    return (type->kind >= OBJECT_BOOL && type->kind <= OBJECT_COMPLEX) ||
           text_starts_with(type->name, "numpy.");
}

/** The items of `object`, if it is a live tuple that fits the signature; else 0. */
static uint64_t fitting_items(struct cpython *py, uint64_t object,
                              const struct numba_signature *signature)
{
    uint64_t items, count;
    if (!target_mapping(py->target, object) || !object_is(py, object, OBJECT_TUPLE) ||
        !cpython_field(py, object, 0) || !object_items(py, object, &items, &count) ||
        count != signature->types.count)
        return 0;
    int checked = 0;
    for (uint64_t i = 0; i < count; i++)
        if (!has_type(py, target_pointer(py->target, items + 8 * i), signature->types.items[i],
                      &checked))
            return 0;
    return checked ? items : 0;
}

/** The dispatcher keeps the tuple of arguments until the call returns. Two that differ give 0. */
static uint64_t find_arguments(struct capture *capture, const struct thread *thread,
                               const struct frame *wrapper)
{
    struct target *target = capture->target;
    const struct numba_signature *signature = &wrapper->numba->signature;
    const struct native_frame *end = vector_end(&thread->native.frames);
    uint64_t found = 0, word;
    for (const struct native_frame *frame = wrapper->native + 1;
         frame < end && frame - wrapper->native <= MAX_DISPATCHER_FRAMES &&
         text_starts_with(module_name(frame->module), "_dispatcher.");
         frame++) {
        for (size_t at = 0; stack_next_word(target, frame, &at, &word);) {
            uint64_t items = fitting_items(&capture->python, word, signature);
            for (size_t i = 0; items && found && i < signature->types.count; i++)
                if (target_pointer(target, items + 8 * i) != target_pointer(target, found + 8 * i))
                    return 0;
            found = items ? items : found;
        }
    }
    return found;
}

bool numba_values_has_parameters(struct capture *capture, const struct frame *frame)
{
    struct cpython *py = &capture->python;
    const struct code *code = frame->source;
    if (frame->numba->is_prange || frame->wrapper == NUMBA_GUFUNC_WRAPPER)
        return false;
    if (!code)
        return true;
    uint64_t count = cpython_small_field(py, code->address, py->at.code_argcount, 4) +
                     cpython_small_field(py, code->address, py->at.code_kwonlyargcount, 4) +
                     !!(code->flags & HAS_STAR_PARAMETER);
    return count == frame->numba->signature.types.count;
}

const char *numba_values_parameter_name(struct capture *capture, const struct frame *frame,
                                        size_t index)
{
    struct cpython *py = &capture->python;
    uint64_t names = 0, count = 0;
    if (frame->source)
        object_items(py, cpython_field(py, frame->source->address, py->at.code_varnames), &names,
                     &count);
    const char *name =
        index < count ? object_text(py, target_pointer(py->target, names + 8 * index)) : NULL;
    return name ? name : arena_printf(capture->arena, "argument %zu", index + 1);
}

static void add_arguments(struct capture *capture, struct frame *frame, uint64_t items)
{
    struct cpython *py = &capture->python;
    struct arena *arena = capture->arena;
    for (size_t i = 0; i < frame->numba->signature.types.count; i++) {
        uint64_t object = target_pointer(py->target, items + 8 * i);
        AUTO_BUFFER struct buffer text = {0};
        repr_append(py, object, &repr_argument, &text);
        *vector_push(arena, &frame->arguments) =
            (struct local){.name = numba_values_parameter_name(capture, frame, i),
                           .text = arena_strdup(arena, buffer_text(&text)),
                           .object = object,
                           .array_data = repr_array_data(py, object),
                           .is_argument = true};
    }
}

void numba_values_read(struct capture *capture, struct thread *thread)
{
    int inline_depth = 0;
    vector_each (frame, &thread->stack.frames) {
        if (frame->kind == FRAME_NUMBA && capture->options.locals && frame->line &&
            !frame->line_is_definition)
            numba_arrays_read(capture->arena, frame, inline_depth);
        inline_depth = frame->inlined ? inline_depth + 1 : 0;
        if (frame->wrapper != NUMBA_CPYTHON_WRAPPER || frame->inlined ||
            capture->python.state != CPYTHON_RUNNING)
            continue;
        uint64_t items = find_arguments(capture, thread, frame);
        bool has_body = frame > thread->stack.frames.items && frame[-1].numba &&
                        strcmp(frame[-1].numba->body, frame->numba->body) == 0;
        if (items)
            add_arguments(capture, has_body ? frame - 1 : frame, items);
    }
}

bool numba_values_are_optimised(struct cpython *py)
{
    int64_t level;
    uint64_t setting = dict_lookup(py, threads_module_globals(py, "numba.core.config"), "OPT");
    return !object_integer(py, setting, &level) || level > 0;
}
