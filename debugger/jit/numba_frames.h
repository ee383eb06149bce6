/**
 * Arguments and a line of definition for the Numba frames that have no debug information. Each
 * function gets a file when it is first on a stack, and its values are rewritten at later stops.
 */
#pragma once

#include "debugger/session/session.h"

/** For a stop that is being shown. */
void numba_frames_update(struct session *session, struct request *request);

/** The target may run or change, so every argument becomes `<optimized out>`. */
void numba_frames_retract(struct session *session);
