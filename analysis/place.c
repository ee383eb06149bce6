#include "analysis/place.h"

#include <string.h>

#include "unwinder/support/source_path.h"
#include "unwinder/support/text.h"

static const struct frame *find(const struct stack *stack, const struct frame *first,
                                bool takes_numba)
{
    const struct frame *fallback = NULL;
    for (size_t i = first ? (size_t)(first - stack->frames.items) : 0; i < stack->frames.count;
         i++) {
        const struct frame *frame = &stack->frames.items[i];
        if (frame->kind != FRAME_PYTHON &&
            !(takes_numba && (frame->kind == FRAME_NUMBA || frame->kind == FRAME_CUDA)))
            continue;
        if (frame->file ? !source_path_is_in_library(frame->file)
                        : frame->function && !text_starts_with(frame->function, "numba."))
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
