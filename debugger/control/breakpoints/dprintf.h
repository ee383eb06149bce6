#pragma once

#include "debugger/control/breakpoints/state.h"

/** dprintf on a Python line. The debugger knows no Python, so the worker prints instead. */

/** Whether the breakpoint is a dprintf whose arguments are all Python's, and name a variable. */
bool dprintf_is_python(const struct listed *listed);
/** `command` is that of such a breakpoint. An argument that has no value prints as its error. */
void dprintf_run(struct control *control, const char *command, const struct python_frame *frame);

/** A debug adapter has left an expression in the room for replies. Put its text in that place. */
void dprintf_answer_logpoint(struct control *control, const struct python_frame *frame);
