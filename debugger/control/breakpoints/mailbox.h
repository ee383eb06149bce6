/** Setting up in a process, and the words there by which a condition and the worker talk. */
#pragma once

#include "debugger/control/breakpoints/state.h"

/** Forget a process that has ended or called exec, and set up in one that runs Python. */
void mailbox_follow_process(struct control *control, struct request *request, bool may_set_up);

/** Why this target cannot stop at a Python frame; NULL if it can, or has yet to start. */
const char *mailbox_obstacle(struct control *control);

/** Whether the process has this mailbox. If it is a child that has inherited it, it takes it over.
 */
bool mailbox_is_here(struct control *control);

/** If the process is a fork of `parent`, take over what that has written. */
void mailbox_inherit(struct control *control, const struct control *parent);

/** The thread that has asked has been sent elsewhere. */
void mailbox_note_move(struct control *control);

bool mailbox_write(struct control *control);
