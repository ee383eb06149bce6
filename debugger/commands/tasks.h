/** asyncio's tasks and greenlets. They are read when they are asked for, and not at each stop. */
#pragma once

#include "debugger/session/session.h"

/** Put them in the capture's snapshot. Fails if there is no capture, or Ctrl-C has dropped it. */
bool tasks_sample(struct session *session);

/** `pyframes tasks` */
void tasks_handle_list(struct session *session, struct request *request);
