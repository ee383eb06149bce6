#include "unwinder/causes/interruptions.h"

#include <string.h>

#include "unwinder/cpython/object.h"
#include "unwinder/cpython/variables.h"

enum { MAX_FRAMES = 64 };

static bool is_signal_and_frame(struct cpython *py, uint64_t first, uint64_t second,
                                const struct python_frame *caller)
{
    return object_is(py, first, OBJECT_INT) && object_is_a(py, second, "frame") &&
           caller->address == (cpython_since(py, 3, 11)
                                   ? cpython_field(py, second, py->at.frame_object_frame)
                                   : second);
}

/** A signal's handler is given a number, and the frame that it has interrupted. */
static bool handles_signal(struct cpython *py, const struct python_frame *frame)
{
    struct variables variables = {0};
    uint64_t before = 0, items, count;
    if (frame->code->flags & CODE_OPTIMIZED)
        variables_read(py, frame, &variables);
    vector_each (variable, &variables.list) {
        if (!variable->is_argument)
            break;
        if (is_signal_and_frame(py, before, variable->object, frame + 1) ||
            (object_items(py, variable->object, &items, &count) && count == 2 &&
             is_signal_and_frame(py, target_pointer(py->target, items),
                                 target_pointer(py->target, items + 8), frame + 1)))
            return true;
        before = variable->object;
    }
    return false;
}

void interruptions_read(struct capture *capture, struct thread *thread)
{
    // The stack has only its Python frames as yet.
    struct frame *frames = thread->stack.frames.items;
    for (size_t i = 0;
         thread->stack.wait.holder && i < MAX_FRAMES && i + 1 < thread->python.frames.count; i++)
        frames[i].interruption =
            strcmp(frames[i].python->code->name, "__del__") == 0 ? INTERRUPTION_FINALIZER
            : handles_signal(&capture->python, frames[i].python) ? INTERRUPTION_SIGNAL
                                                                 : INTERRUPTION_NONE;
}

void interruptions_complete(struct thread *thread)
{
    // The collector also runs the callbacks of weak references, and closes generators.
    struct frame *callee = NULL;
    for (size_t i = 0; thread->collector && i < thread->stack.frames.count; i++) {
        struct frame *frame = &thread->stack.frames.items[i];
        if (frame->native == thread->collector && callee)
            callee->interruption = INTERRUPTION_FINALIZER;
        callee = frame->python ? frame : callee;
    }
}
