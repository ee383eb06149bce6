/** Threads that wait for new work, as those of a healthy server or pool do for as long as it runs.
 */
#pragma once

#include "unwinder/capture/state/state.h"

/** Set `idleness` and `awaits_server` in each thread's stack. */
void idle_threads_find(struct capture *capture);
