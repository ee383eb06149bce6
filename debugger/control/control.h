/** Python breakpoints and steps: what the worker is asked. docs/internals.md explains them. */
#pragma once

#include "debugger/gdb/typed_commands.h"
#include "debugger/session/session.h"

/** The request's argument is the occasion, such as a stop, or a command that is about to run. */
void control_handle(struct session *session, struct request *request);

/**
 * A stop that has no description, in a thread that has the registers `frame`. This does nothing and
 * fails unless a step has come to its own end, and so nothing has changed since it was described.
 */
bool control_handle_landing(struct session *session, const struct registers *frame,
                            struct request *request);

/** `texts` are those of typed_command.h. Makes the reply call again if one names a Python line. */
void control_handle_typed(struct session *session, const struct typed_commands *commands,
                          struct request *request);

/** A condition has written to the mailbox, in a thread that has the registers `frame`. */
void control_handle_question(const struct registers *frame);

/** Fails unless the command is a `watch` on something of Python's. */
bool control_handle_watch(struct session *session, const struct typed_commands *commands,
                          struct request *request);

/** Any request is about that inferior. */
void control_follow_inferior(struct session *session, int inferior);

/** Any request has its reply. See quiet_reply.h. */
void control_finish_reply(struct session *session, const struct request *request);
