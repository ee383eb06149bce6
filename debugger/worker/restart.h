/** A worker that meets a bad file becomes a new one, with the same pid and the same socket. */
#pragma once

#include "debugger/session/session.h"

/** The argument that the new one is started with. */
#define RESTART_ARGUMENT "--resume"

/** With `is_resuming`, first take over the last worker's session, and its request. */
void restart_watch(struct session *session, bool is_resuming);

/** A request has been answered. A new worker gets the session's record as it is now. */
void restart_commit(void);
