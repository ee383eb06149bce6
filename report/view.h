/** Which of a snapshot's frames a report shows. */
#pragma once

#include "unwinder/snapshot/snapshot.h"

struct view {
    bool full;        // keep the interpreter's and the dispatcher's plumbing
    bool python_only; // Python, Numba and Cython frames alone
};

bool view_shows(const struct view *view, const struct frame *frame);
const char *view_kind_name(enum frame_kind kind);
/** NULL if it is unknown. */
const char *view_progress_name(enum progress progress);
