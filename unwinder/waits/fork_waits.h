/** Locks that a process inherited over fork() from a thread that it does not have. */
#pragma once

#include "unwinder/capture/state/state.h"

/** Mark the waits that may be on such a lock. The holders must have been sought. */
void fork_waits_mark(struct capture *capture);
/** Look for their holders in the parent, if that is a local process. */
void fork_waits_find_holders(struct capture *capture);
