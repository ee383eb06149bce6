#include "analysis/signature.h"

#include <inttypes.h>
#include <sys/param.h>

#include "analysis/place.h"
#include "unwinder/support/text.h"

enum { MAX_NAME_SIZE = 80, INNERMOST_NAMES = 2, MAX_NAMES = 6 };
enum { RECURSION_DEPTH = 256, LEAST_REPEATS = 3 };

struct signature {
    struct buffer text;
    size_t names;
};

/** Hosts differ in their C library's variants of a function, and in the symbols of an interpreter.
 */
static bool is_telling(const struct frame *frame)
{
    return frame_is_high_level(frame) ||
           (frame->role == ROLE_SHOWN && !frame->inlined && frame->module &&
            !place_is_common_code(frame->module, frame->function));
}

static void add_name(struct signature *signature, const struct frame *frame, bool with_line)
{
    struct buffer *out = &signature->text;
    struct frame_source written = frame_as_written(frame);
    const char *name = written.function, *module = frame->module ? frame->module : "??";
    buffer_puts(out, signature->names++ ? ", from " : " in ");
    if (name && frame_is_high_level(frame))
        buffer_printf(out, "%.*s", MAX_NAME_SIZE, name);
    else if (name && *name)
        buffer_printf(out, "%.*s", (int)MIN(1 + strcspn(name + 1, "(<"), MAX_NAME_SIZE), name);
    else
        buffer_printf(out, "%.*s", (int)strcspn(text_basename(module), "."), text_basename(module));
    if (!name && frame->entry && frame->is_in_image)
        buffer_printf(out, "+0x%" PRIx64, frame->entry - frame->bias);
    if (with_line && written.file)
        buffer_printf(out, " at %s:%d", text_basename(written.file), written.line);
}

/** A stack overflows at any frame of its recursion, so the first of those by name stands for all.
 */
static const struct frame *find_recursion(const struct frame *first, const struct frame *end)
{
    const struct frame *found = NULL;
    end = MIN(end, first + RECURSION_DEPTH);
    for (const struct frame *frame = first; frame < end; frame++) {
        size_t repeats = 0;
        for (const struct frame *other = frame; frame->function && other < end; other++)
            repeats += other->function && strcmp(frame->function, other->function) == 0;
        if (repeats >= LEAST_REPEATS && is_telling(frame) &&
            (!found || strcmp(frame->function, found->function) < 0))
            found = frame;
    }
    return found;
}

/** The innermost, each that called into another library, and the outermost. Gives what follows. */
static const struct frame *add_native_names(struct signature *signature, const struct frame *frame,
                                            const struct frame *end)
{
    const struct frame *last = NULL, *told = NULL;
    for (; frame < end && !frame_is_high_level(frame); frame++) {
        if (!is_telling(frame))
            continue;
        if (!last || signature->names < INNERMOST_NAMES ||
            (signature->names < MAX_NAMES && strcmp(frame->module, last->module) != 0))
            add_name(signature, told = frame, false);
        last = frame;
    }
    if (last != told)
        add_name(signature, last, false);
    return frame;
}

static void add_places(struct signature *signature, const struct stack *stack,
                       const struct frame *first, bool has_overflowed)
{
    const struct frame *end = vector_end(&stack->frames), *user = place_of_user(stack, first),
                       *repeated = has_overflowed ? find_recursion(first, end) : NULL;
    if (repeated) {
        add_name(signature, repeated, false);
        if (user && user - first >= RECURSION_DEPTH)
            add_name(signature, user, true);
        return;
    }
    const struct frame *innermost = add_native_names(signature, first, end);
    if (innermost < end && innermost != user)
        add_name(signature, innermost, false);
    if (user)
        add_name(signature, user, true);
    // Any thread of a parallel loop may be the one to crash.
    const struct frame *caller = stack->launcher && !stack->gpu
                                     ? place_of_python_caller(stack->launcher, NULL)
                                     : place_of_python_caller(stack, first);
    if (caller && caller != user)
        add_name(signature, caller, true);
}

const char *signature_make(struct arena *arena, const char *what, const struct stack *stack,
                           const struct frame *first)
{
    struct signature signature = {0};
    buffer_puts(&signature.text, what);
    if (stack && stack->frames.count)
        add_places(&signature, stack, first ? first : stack->frames.items,
                   strcmp(what, "stack-overflow") == 0);
    const char *text = arena_strdup(arena, buffer_text(&signature.text));
    buffer_deinit(&signature.text);
    return text;
}
