/** Setting up in a process, and the words there by which a condition and the worker talk. */
#pragma once

#include "debugger/control/breakpoints/state.h"

/** Forget a process that has ended or called exec, and set up in one that runs Python. */
void mailbox_follow_process(struct control *control, struct request *request, bool may_set_up);

/** Why this target cannot stop at a Python frame; NULL if it can, or has yet to start. */
const char *mailbox_obstacle(struct control *control);

bool mailbox_write(struct control *control);
