#include "unwinder/cpython/frames_start.h"

#include "unwinder/image/cfi.h"

enum { MAX_PROLOGUE_SIZE = 1024 };

static const struct native_frame *holder_of(const struct native_stack *stack, uint64_t address)
{
    vector_each (frame, &stack->frames)
        if (stack_frame_holds(frame, address))
            return frame;
    return NULL;
}

static uint64_t function_of(const struct native_frame *frame)
{
    uint64_t start, size;
    return cfi_function_at(frame->module, frame->instruction, &start, &size) ? start : 0;
}

/** Every call of the loop has its record at the same place in its C frame. */
static uint64_t outer_cframe(struct cpython *py, const struct native_stack *stack,
                             const struct native_frame *host, uint64_t cframe)
{
    for (const struct native_frame *frame = host + 1; frame < vector_end(&stack->frames); frame++) {
        uint64_t candidate = frame->cfa - (host->cfa - cframe);
        // The loop's cold part is a function of its own, with a frame of the same size.
        if (frame->module == py->module &&
            (function_of(frame) == function_of(host) ||
             (stack_frame_size(frame) == stack_frame_size(host) &&
              frames_code_of(py, cpython_field(py, candidate, py->at.cframe_frame)))))
            return candidate;
    }
    return 0;
}

/** One call of the eval loop. */
struct loop {
    struct cpython *py;
    const struct native_frame *host;
    uint64_t outer_frame; // before 3.13, the frame that the loop further out is running
};

/**
 * The number of frames from `frame` to the one by which the loop was entered, both included. 0 if
 * the list does not get there, or passes through `avoided`.
 */
static size_t distance_to_entry(const struct loop *loop, uint64_t frame, uint64_t avoided)
{
    struct cpython *py = loop->py;
    for (size_t count = 1; frame && frame != avoided && count < FRAMES_MAX; count++) {
        uint64_t previous = cpython_field(py, frame, py->at.frame_previous);
        bool leads_on = cpython_since(py, 3, 13) || previous == loop->outer_frame;
        if (frames_is_entry(py, frame))
            return leads_on && stack_frame_holds(loop->host, frame) ? count : 0;
        if (!frames_code_of(py, frame) || previous == frame)
            return 0;
        if (cpython_small_field(py, frame, py->at.frame_is_entry, 1))
            return leads_on ? count : 0;
        frame = previous;
    }
    return 0;
}

static struct loop loop_of(struct cpython *py, const struct native_frame *host, uint64_t outer)
{
    return (struct loop){py, host, cpython_field(py, outer, py->at.cframe_frame)};
}

/** `cframe` if the loop has filled it in, and else the record of the loop further out, or 0. */
static uint64_t sound_cframe(struct cpython *py, const struct native_stack *stack, uint64_t cframe)
{
    const struct native_frame *host = holder_of(stack, cframe);
    if (!host || host->module != py->module ||
        host->instruction - function_of(host) >= MAX_PROLOGUE_SIZE)
        return cframe;
    uint64_t outer = outer_cframe(py, stack, host, cframe),
             previous = cpython_field(py, cframe, py->at.cframe_previous);
    // A _PyCFrame may also be the thread state's own, or a greenlet's, which no eval loop made.
    const struct native_frame *maker = holder_of(stack, previous);
    bool is_foreign = maker ? maker->module != py->module : !outer;
    struct loop loop = loop_of(py, host, previous);
    return (previous == outer || is_foreign) &&
                   distance_to_entry(&loop, cpython_field(py, cframe, py->at.cframe_frame), 0)
               ? cframe
               : outer;
}

/** The loop still has the caller of a frame that it is linking, in a register or in its C frame. */
static uint64_t caller_of_unlinked(const struct loop *loop, uint64_t top)
{
    uint64_t best = cpython_field(loop->py, top, loop->py->at.frame_previous), word;
    size_t longest = distance_to_entry(loop, best, top);
    for (size_t at = 0; stack_next_word(loop->py->target, loop->host, &at, &word);) {
        size_t distance = word != best && target_mapping(loop->py->target, word)
                              ? distance_to_entry(loop, word, top)
                              : 0;
        if (distance > longest) {
            longest = distance;
            best = word;
        }
    }
    return longest ? best : 0;
}

/** Without a _PyCFrame, nothing says that the interrupted function is the loop that runs `frame`.
 */
static bool reaches_any_entry(struct cpython *py, uint64_t frame)
{
    for (size_t i = 0; i < FRAMES_MAX && frames_code_of(py, frame) && !frames_is_entry(py, frame);
         i++)
        frame = cpython_field(py, frame, py->at.frame_previous);
    return frames_is_entry(py, frame);
}

struct frames_start frames_start_find(struct cpython *py, const struct native_stack *stack,
                                      uint64_t thread_state)
{
    uint64_t published = cpython_field(py, thread_state, py->at.thread_cframe);
    struct frames_start start = {.cframe = published ? sound_cframe(py, stack, published) : 0};
    if (!cpython_since(py, 3, 11) || start.cframe != published)
        return start;
    uint64_t top = published ? cpython_field(py, published, py->at.cframe_frame)
                             : cpython_field(py, thread_state, py->at.thread_frame);
    // Only the innermost frame, or one that a signal interrupted, can be part way through a link.
    for (size_t i = 0; top && !start.frame && i < stack->frames.count; i++) {
        const struct native_frame *host = &stack->frames.items[i];
        if ((i && !host[-1].is_signal) || host->module != py->module ||
            (published && !stack_frame_holds(host, published)))
            continue;
        struct loop loop = loop_of(py, host, cpython_field(py, published, py->at.cframe_previous));
        if (!distance_to_entry(&loop, top, 0) && (published || !reaches_any_entry(py, top)))
            start.frame = caller_of_unlinked(&loop, top);
    }
    return start;
}
