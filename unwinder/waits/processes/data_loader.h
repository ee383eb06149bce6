/** A thread that waits for a batch from a worker process of a PyTorch DataLoader. */
#pragma once

#include "unwinder/capture/state/state.h"

/** The queue that it polls has every worker at its other end. This names the one whose turn it is.
 */
void data_loader_read(struct capture *capture, struct thread *thread);
