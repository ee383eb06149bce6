/** Threads that are in a call of CUDA or NCCL, and whether they wait there. */
#pragma once

#include "unwinder/capture/state/state.h"

/** For a thread whose frames have their names. A wait for a lock or for a peer stays. */
void gpu_waits_find(struct capture *capture, struct thread *thread);
