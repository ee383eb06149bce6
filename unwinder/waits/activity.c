#include "unwinder/waits/activity.h"

#include <string.h>
#include <sys/param.h>

#include "unwinder/image/instructions.h"
#include "unwinder/image/symbols.h"
#include "unwinder/support/text.h"
#include "unwinder/waits/native_waits.h"
#include "unwinder/waits/waits_futex.h"

static const char gil_functions[] = "take_gil PyEval_RestoreThread PyEval_AcquireThread "
                                    "PyEval_AcquireLock _PyEval_AcquireLock";
static const char collector_functions[] =
    "gc_collect* _PyGC_Collect* PyGC_Collect collect collect_generations collect_with_callback";

enum { MAX_FUNCTION_SIZE = 4096 };

static bool is_in(const struct cpython *py, const struct frame *frame, const char *functions)
{
    return frame->native && frame->native->module == py->module && frame->function &&
           text_matches_any(frame->function, functions);
}

static bool another_holds_gil(const struct capture *capture, const struct thread *waiter)
{
    vector_each (thread, &capture->threads)
        if (thread->stack.gil == GIL_HOLDS && thread->state->gil == waiter->state->gil)
            return true;
    return false;
}

bool activity_is_in_gil(const struct cpython *py, const struct thread *thread, uint64_t address)
{
    return thread->state && thread->state->gil &&
           address - thread->state->gil < (uint64_t)py->at.gil_sizeof;
}

static bool waits_for_gil(const struct capture *capture, const struct thread *thread)
{
    const struct cpython *py = &capture->python;
    struct futex futex;
    bool is_in_futex = waits_futex_of(py->target->arch, &thread->os, &futex);
    // From 3.7 the GIL's mutex and condition are at a known place, so no symbol is needed.
    if (is_in_futex && thread->state->gil) {
        bool is_on_gil = activity_is_in_gil(py, thread, futex.address);
        // But musl waits for a condition on a word of the waiter's own stack.
        if (is_on_gil || !thread->native.frames.count ||
            !native_waits_is_musl(thread->native.frames.items[0].module))
            return is_on_gil;
    }
    // A waiter also wakes every few milliseconds, to ask for the GIL again.
    if (!is_in_futex && ((thread->os.system_call != ARCH_NO_SYSTEM_CALL &&
                          thread->os.system_call != py->target->arch->futex_call) ||
                         !another_holds_gil(capture, thread)))
        return false;
    for (size_t i = 0; !py->free_threaded && i < thread->stack.frames.count; i++) {
        const struct frame *frame = &thread->stack.frames.items[i];
        // At shutdown, a thread that asks for the GIL is ended in its place.
        if (frame->kind == FRAME_PYTHON ||
            (frame->function && strstr(frame->function, "thread_exit")))
            break;
        // 2.7's GIL is a plain lock, the only one that its eval loop takes itself.
        if (is_in(py, frame, gil_functions) ||
            (i && is_in(py, frame, "PyEval_EvalFrameEx") && !cpython_since(py, 3, 0) &&
             is_in(py, frame - 1, "PyThread_acquire_lock")))
            return true;
    }
    return false;
}

static bool calls(struct target *target, const struct symbol *function, uint64_t callee)
{
    struct instruction decoded;
    for (uint64_t at = 0; at < MIN(function->size, MAX_FUNCTION_SIZE); at += decoded.size) {
        if (!instructions_decode(target, function->address + at, &decoded))
            return false;
        if (decoded.destination == callee)
            return true;
    }
    return false;
}

/** A stripped interpreter's collector has no name, but the exported PyGC_Collect() calls it. */
static bool is_nameless_collector(struct cpython *py, const struct frame *frame,
                                  const struct native_frame *caller)
{
    struct instruction call;
    struct symbol entry;
    return frame->native->module == py->module && !frame->function &&
           instructions_call_before(py->target, caller->registers.value[REGISTER_PC], &call) &&
           call.destination && symbols_find_exported(py->module, "PyGC_Collect", &entry) &&
           calls(py->target, &entry, call.destination);
}

static const struct native_frame *find_collector(struct cpython *py, const struct thread *thread)
{
    const struct native_frame *end = vector_end(&thread->native.frames);
    vector_each (frame, &thread->stack.frames)
        if (is_in(py, frame, collector_functions) ||
            (cpython_since(py, 3, 7) && frame->native && frame->native + 1 < end &&
             is_nameless_collector(py, frame, frame->native + 1)))
            return frame->native;
    return NULL;
}

void activity_find(struct capture *capture, struct thread *thread)
{
    if (!thread->state)
        return;
    if (thread->stack.gil == GIL_UNKNOWN && waits_for_gil(capture, thread))
        thread->stack.gil = GIL_WAITS;
    if (thread->stack.is_collecting)
        thread->collector = find_collector(&capture->python, thread);
    thread->stack.is_collecting = thread->collector;
}
