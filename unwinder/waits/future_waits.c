#include "unwinder/waits/future_waits.h"

#include "unwinder/cpython/callable.h"
#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/libraries/deque.h"
#include "unwinder/cpython/object.h"
#include "unwinder/cpython/variables.h"

enum { MAX_READY = 1024, MAX_THREADS = 256, MAX_DEPTH = 256 };

/** Once the coroutine has started, the future has a callback that knows the loop. */
static bool has_started_in(struct cpython *py, uint64_t loop, uint64_t future)
{
    uint64_t callbacks, count;
    return object_items(py, dict_attribute(py, future, "_done_callbacks"), &callbacks, &count) &&
           count &&
           callable_free_variable(py, target_pointer(py->target, callbacks), "source_loop") == loop;
}

/** Until then, the loop has a callback that knows the future. */
static bool is_queued_in(struct cpython *py, uint64_t loop, uint64_t future)
{
    uint64_t handles[MAX_READY];
    size_t count = deque_items(py, dict_attribute(py, loop, "_ready"), 0, MAX_READY, handles);
    for (size_t i = 0; i < count; i++)
        if (callable_free_variable(py, dict_attribute(py, handles[i], "_callback"), "future") ==
            future)
            return true;
    return false;
}

const struct thread *future_waits_find_loop(struct capture *capture, uint64_t future)
{
    struct cpython *py = &capture->python;
    for (size_t i = 0; i < capture->threads.count && i < MAX_THREADS; i++) {
        const struct python_stack *stack = &capture->threads.items[i].python;
        for (size_t at = stack->frames.count; at-- && stack->frames.count - at < MAX_DEPTH;) {
            const struct python_frame *frame = &stack->frames.items[at];
            uint64_t loop = frames_is_in(frame, "base_events.py", "run_forever")
                                ? variables_self(py, frame)
                                : 0;
            if (loop && (has_started_in(py, loop, future) || is_queued_in(py, loop, future)))
                return &capture->threads.items[i];
        }
    }
    return NULL;
}
