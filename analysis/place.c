#include "analysis/place.h"

#include <string.h>

#include "unwinder/support/text.h"

static const struct frame *find(const struct thread *thread, const struct frame *first,
                                bool takes_numba)
{
    const struct frame *fallback = NULL;
    for (size_t i = first ? (size_t)(first - thread->frames.items) : 0; i < thread->frames.count;
         i++) {
        const struct frame *frame = &thread->frames.items[i];
        if (frame->kind != FRAME_PYTHON &&
            !(takes_numba && (frame->kind == FRAME_NUMBA || frame->kind == FRAME_CUDA)))
            continue;
        if (frame->file ? !code_is_in_library(frame->file)
                        : frame->function && !text_starts_with(frame->function, "numba."))
            return frame;
        fallback = fallback ? fallback : frame;
    }
    return fallback;
}

const struct frame *place_of_user(const struct thread *thread, const struct frame *first)
{
    return find(thread, first, true);
}

const struct frame *place_of_python_caller(const struct thread *thread, const struct frame *first)
{
    return find(thread, first, false);
}

void place_append(const struct frame *frame, struct buffer *out)
{
    buffer_puts(out, frame->function ? frame->function : "??");
    if (frame->file)
        buffer_printf(out, "%s at %s", frame->line_is_definition ? ", defined" : "", frame->file);
    if (frame->line)
        buffer_printf(out, ":%d", frame->line);
}
