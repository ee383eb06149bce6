/** A thread that waits for a batch from a worker process of a PyTorch DataLoader. */
#pragma once

#include "unwinder/capture/state/state.h"

/** A DataLoader polls a queue that all its workers write. This finds whose turn it is. */
void data_loader_read(struct capture *capture, struct thread *thread);
