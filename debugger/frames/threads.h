/** The threads' names in `threading`: in `pyframes threads`, and as the debugger's own names. */
#pragma once

#include "debugger/session/session.h"

void threads_handle_list(struct session *session, struct request *request);

/** Make the reply give the debugger the names that it lacks. That writes nothing to the target. */
void threads_handle_names(struct session *session, struct request *request);

/** Whether it lacks any. */
bool threads_have_new_names(const struct session *session);
