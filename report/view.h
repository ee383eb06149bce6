/** Which of a snapshot's frames a report shows. */
#pragma once

#include "unwinder/snapshot.h"

struct view {
    bool full;        // keep the interpreter's and the dispatcher's plumbing
    bool python_only; // Python and Numba frames alone
};

bool view_shows(const struct view *view, const struct frame *frame);
const char *view_kind_name(enum frame_kind kind);
/** "SIGSEGV"; in `arena` for a signal that has no name. */
const char *view_signal_name(struct arena *arena, int number);
