/** Any thread may release a plain Lock, so a cycle of waits through one need not be a deadlock. */
#pragma once

#include "unwinder/capture/state/state.h"

/** Set `releaser` for the waits on such locks. The holders must have been found. */
void releasers_find(struct capture *capture);

/** Set `has_alarm` in the main thread's wait. No other process can read whether an alarm is set. */
void releasers_find_alarm(struct capture *capture);
