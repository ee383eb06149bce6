#include "report/view.h"

#include <signal.h>

bool view_shows(const struct view *view, const struct frame *frame)
{
    if (view->python_only && frame->kind != FRAME_PYTHON && frame->kind != FRAME_NUMBA &&
        frame->kind != FRAME_CUDA)
        return false;
    return view->full || frame->role == ROLE_SHOWN;
}

const char *view_kind_name(enum frame_kind kind)
{
    static const char *const names[] = {[FRAME_NATIVE] = "native",
                                        [FRAME_PYTHON] = "python",
                                        [FRAME_NUMBA] = "numba",
                                        [FRAME_JIT] = "jit",
                                        [FRAME_CUDA] = "cuda"};
    return names[kind];
}

const char *view_signal_name(struct arena *arena, int number)
{
    // The signals whose default action writes a core.
    static const char *const names[] = {
        [SIGQUIT] = "SIGQUIT", [SIGILL] = "SIGILL", [SIGTRAP] = "SIGTRAP", [SIGABRT] = "SIGABRT",
        [SIGBUS] = "SIGBUS",   [SIGFPE] = "SIGFPE", [SIGSEGV] = "SIGSEGV", [SIGXCPU] = "SIGXCPU",
        [SIGXFSZ] = "SIGXFSZ", [SIGSYS] = "SIGSYS",
    };
    if (number > 0 && (size_t)number < COUNT_OF(names) && names[number])
        return names[number];
    return arena_printf(arena, "signal %d", number);
}
