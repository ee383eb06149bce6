/** The parts of `show` that the start-up shares, to make a core ready before it is loaded. */
#pragma once

#include "cli/worker/session.h"

/** Make the session's snapshot that of a core, unless it is. */
void show_open_core(struct session *session, const char *path, const struct target_paths *paths);

enum overlay_use {
    OVERLAY_NONE,
    OVERLAY_FIRST, // the debugger has no symbols yet
    OVERLAY_LATE,  // it has, so they must be loaded again behind the overlay
};

/** Give the module the steps; or the debugger the overlay, by way of the reply. */
void show_splice(struct session *session, struct request *request, enum overlay_use overlay);
/** Make the reply load the symbols of the frames that show_splice() has put in. */
void show_load_symbols(struct session *session, struct request *request);
