/** Taking the snapshot of a stop. The session's program is kept if it can be. */
#pragma once

#include "debugger/session/session.h"

/** Set `session->capture`, or leave it NULL. */
void sample_core(struct session *session, const char *path, const struct target_paths *paths);

/** The same for what a `show` request describes. `lists_files` says that it has the debugger's. */
void sample_as_described(struct session *session, struct request *request, bool lists_files);

/**
 * The same for the local process of the last one, by what the kernel says of its threads. Fails
 * unless all are stopped, and one has the registers `frame`.
 */
bool sample_again(struct session *session, const struct registers *frame);

/** If Ctrl-C has cut the request short, what was read has holes, and is not kept. */
void sample_drop_if_abandoned(struct session *session);
