/** The worker process and the socket to it. After one failure the link stays down. */
#pragma once

#include "jit-reader/wire.h"

/** Start the worker, unless that has been tried. */
void link_start(void);
bool link_send(struct wire_header header, const void *payload);
/** The payload lasts until the next call, and has a NUL after it. NULL if the link is down. */
const void *link_receive(struct wire_header *ret);
/** End the worker. `reason` completes "the worker ...", and must be a constant. */
void link_fail(const char *reason);
/** Why the link is down; NULL while it is up. */
const char *link_failure(void);
