#include "unwinder/causes/causes.h"

#include "unwinder/causes/dead_workers.h"
#include "unwinder/causes/interruptions.h"
#include "unwinder/causes/thread_exceptions.h"
#include "unwinder/target/blocked_call.h"

void causes_read(struct capture *capture)
{
    vector_each (thread, &capture->threads) {
        thread->stack.is_blocked =
            blocked_call_of(capture->target, &thread->os, &(struct blocked_call){0});
        interruptions_read(capture, thread);
    }
    thread_exceptions_read(capture);
    dead_workers_read(capture);
}

static bool is_exiting(const struct thread *thread)
{
    vector_each (frame, &thread->stack.frames)
        if (frame->python ? frames_is_in(frame->python, "threading.py", "_shutdown") &&
                                frame->python == vector_end(&thread->python.frames) - 1
                          : frame->function &&
                                text_matches_any(frame->function,
                                                 "exit Py_FinalizeEx Py_Finalize _Py_Finalize*"))
            return true;
    return false;
}

void causes_complete(struct capture *capture)
{
    vector_each (thread, &capture->threads) {
        interruptions_complete(thread);
        if (thread->stack.is_blocked &&
            (thread->os.tid == capture->target->pid || thread->stack.wait.holder))
            thread->stack.is_exiting |= is_exiting(thread);
    }
}
