#include "report/view.h"

bool view_shows(const struct view *view, const struct frame *frame)
{
    if (view->python_only && !frame_is_high_level(frame))
        return false;
    return view->full || frame->role == ROLE_SHOWN;
}

const char *const view_kind_names[] = {[FRAME_NATIVE] = "native",
                                       [FRAME_PYTHON] = "python",
                                       [FRAME_NUMBA] = "numba",
                                       [FRAME_JIT] = "jit",
                                       [FRAME_CUDA] = "cuda"};
const char *const view_gil_names[] = {[GIL_HOLDS] = "holds", [GIL_WAITS] = "waits"};
const char *const view_progress_names[] = {[PROGRESS_STUCK] = "stuck",
                                           [PROGRESS_MOVING] = "moving",
                                           [PROGRESS_IDLE] = "idle",
                                           [PROGRESS_POLLING] = "polling"};
