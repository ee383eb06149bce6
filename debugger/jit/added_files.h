/** Native code that we name for the debugger, in files of its own. */
#pragma once

#include "debugger/session/session.h"

/**
 * JIT objects that it has not found by itself, the driver's functions that have no symbols, and the
 * Numba functions that have no debug information.
 */
void added_files_update(struct session *session, struct request *request);

/** Remove the files of the request's inferior. */
void added_files_remove(struct session *session, struct request *request);
