/** Which of a snapshot's frames a report shows. */
#pragma once

#include "unwinder/snapshot/snapshot.h"

struct view {
    bool full;        // keep the interpreter's and the dispatcher's plumbing
    bool python_only; // Python, Numba and Cython frames alone
};

bool view_shows(const struct view *view, const struct frame *frame);

// What reports call these. An unknown state of the GIL or of progress has no name.
extern const char *const view_kind_names[FRAME_CUDA + 1],
    *const view_gil_names[GIL_WAITS + 1], *const view_progress_names[PROGRESS_POLLING + 1];
