#include "report/view.h"

bool view_shows(const struct view *view, const struct frame *frame)
{
    if (view->python_only && !frame_is_high_level(frame))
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

const char *view_progress_name(enum progress progress)
{
    static const char *const names[] = {[PROGRESS_STUCK] = "stuck",
                                        [PROGRESS_MOVING] = "moving",
                                        [PROGRESS_IDLE] = "idle",
                                        [PROGRESS_POLLING] = "polling"};
    return names[progress];
}
