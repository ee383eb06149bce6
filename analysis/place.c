#include "analysis/place.h"

#include <string.h>

#include "unwinder/support/source_path.h"
#include "unwinder/support/text.h"

static bool is_librarys(const struct frame *frame)
{
    struct frame_source written = frame_as_written(frame);
    // An installed extension names its sources where they were built, if at all.
    if (frame->origin && frame->module && source_path_is_in_library(frame->module))
        return true;
    return written.file ? source_path_is_in_library(written.file)
                        : !written.function || text_starts_with(written.function, "numba.");
}

static const struct frame *find(const struct stack *stack, const struct frame *first,
                                bool takes_compiled)
{
    const struct frame *fallback = NULL;
    for (size_t i = first ? (size_t)(first - stack->frames.items) : 0; i < stack->frames.count;
         i++) {
        const struct frame *frame = &stack->frames.items[i];
        if (takes_compiled ? !frame_is_high_level(frame) : frame->kind != FRAME_PYTHON)
            continue;
        if (!is_librarys(frame))
            return frame;
        fallback = fallback ? fallback : frame;
    }
    return fallback;
}

const struct frame *place_of_user(const struct stack *stack, const struct frame *first)
{
    return find(stack, first, true);
}

const struct frame *place_of_python_caller(const struct stack *stack, const struct frame *first)
{
    return find(stack, first, false);
}
