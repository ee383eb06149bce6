/** Threads that wait for the GPU. */
#pragma once

#include "unwinder/capture/state.h"

/** For a thread whose frames have their names, and that is not known to wait for anything else. */
void gpu_waits_find(struct capture *capture, struct thread *thread);
