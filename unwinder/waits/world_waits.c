#include "unwinder/waits/world_waits.h"

#include "unwinder/waits/python_waits.h"

enum { MAX_INNER_FRAMES = 8, STATE_ATTACHED = 1, STATE_SUSPENDED = 2 };

/** CPython's record of a request. Its place in the interpreter differs from release to release. */
struct request {
    uint8_t mutex, is_requested, is_stopped, is_global;
    uint32_t event;
    int64_t countdown;
    uint64_t requester;
};

static int state_of(struct cpython *py, const struct thread *thread)
{
    return thread->state
               ? (int)cpython_small_field(py, thread->state->address, py->at.thread_state, 4)
               : 0;
}

/** Whether the thread's innermost frames point to a request of its own that has yet to be met. */
static bool is_stopping_world(struct cpython *py, const struct thread *thread)
{
    struct request request;
    uint64_t word;
    for (size_t i = 0; i < thread->native.frames.count && i < MAX_INNER_FRAMES; i++) {
        const struct native_frame *frame = &thread->native.frames.items[i];
        for (size_t at = 0;
             frame->module == py->module && stack_next_word(py->target, frame, &at, &word);)
            // The pointer may be to the event.
            if (word % 4 == 0 && target_mapping(py->target, word) &&
                target_read(py->target, word & ~UINT64_C(7), &request, sizeof(request)) &&
                request.requester == thread->state->address && request.mutex & 1 &&
                request.is_requested == 1 && !request.is_stopped && request.countdown > 0)
                return true;
    }
    return false;
}

void world_waits_read(struct capture *capture)
{
    struct cpython *py = &capture->python;
    struct thread *requester = NULL, *attached = NULL;
    size_t count = 0;
    // The requester counts as attached, or as detached while it sleeps.
    vector_each (thread, &capture->threads)
        count += py->free_threaded && state_of(py, thread) == STATE_ATTACHED;
    vector_each (thread, &capture->threads) {
        if (!count || !thread->state || state_of(py, thread) == STATE_SUSPENDED)
            continue;
        if (!requester && is_stopping_world(py, thread))
            requester = thread;
        // A thread that is asleep is more likely to be the cause than one that is on its way to
        // stopping.
        else if (state_of(py, thread) == STATE_ATTACHED &&
                 (!attached || attached->os.system_call == ARCH_NO_SYSTEM_CALL))
            attached = thread;
    }
    if (!requester || !attached)
        return;
    requester->stack.wait = (struct wait_record){.kind = WAIT_WORLD, .holder = &attached->stack};
    vector_each (thread, &capture->threads)
        if (state_of(py, thread) == STATE_SUSPENDED &&
            python_waits_parked_address(py, thread) == thread->state->address + py->at.thread_state)
            thread->stack.wait = (struct wait_record){
                .kind = WAIT_WORLD, .action = ACTION_LOCK, .holder = &requester->stack};
}
