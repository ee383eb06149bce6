/** Threads that wait for new work, as a healthy server's or pool's do all the time. */
#pragma once

#include "unwinder/capture/state/state.h"

/** Set `idleness` and `awaits_server` in each thread's stack. */
void idle_threads_find(struct capture *capture);
