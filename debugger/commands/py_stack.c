#include "debugger/commands/py_stack.h"

#include "debugger/jit/builtin_calls.h"

static void add(struct arena *arena, struct py_stack *stack, struct py_entry entry)
{
    *vector_push(arena, &stack->entries) = entry;
}

void py_stack_make(struct capture *capture, const struct thread *thread, struct arena *arena,
                   struct py_stack *ret)
{
    const struct frame *first = thread->stack.frames.items;
    bool has_cython = false; // since the last Python frame
    *ret = (struct py_stack){0};
    if (thread->stack.gil == GIL_WAITS)
        add(arena, ret, (struct py_entry){ENTRY_NOTE, first, 0, "Waiting for the GIL"});
    vector_each (frame, &thread->stack.frames) {
        has_cython = frame->origin || (has_cython && !frame->python);
        if (frame->native && frame->native == thread->collector && !frame->inlined)
            add(arena, ret, (struct py_entry){ENTRY_NOTE, frame, 0, "Garbage-collecting"});
        if (frame->python || frame->origin)
            add(arena, ret,
                (struct py_entry){.kind = frame->python ? ENTRY_PYTHON : ENTRY_CYTHON,
                                  .frame = frame});
        else if (frame->kind == FRAME_NUMBA && frame->role == ROLE_SHOWN)
            add(arena, ret, (struct py_entry){.kind = ENTRY_NUMBA, .frame = frame});
        uint64_t callable = thread->state && !(has_cython && frame->cython)
                                ? builtin_calls_find(capture, thread, frame)
                                : 0;
        // The innermost frame is numbered by its caller, as in CPython's own extension.
        if (callable)
            add(arena, ret,
                (struct py_entry){ENTRY_BUILTIN, frame + (frame == first && frame[1].native),
                                  callable, NULL});
        if (capture->target->progress)
            capture->target->progress();
    }
}
