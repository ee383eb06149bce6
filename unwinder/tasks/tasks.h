/** The stacks that no thread has: those of asyncio's tasks, and of greenlets. */
#pragma once

#include "unwinder/capture/state/state.h"

/** Read them, while the target stands still. A second call does nothing. */
void tasks_read(struct capture *capture, bool with_locals);

/** Put them in the snapshot, after the threads. A second call does nothing. */
void tasks_complete(struct capture *capture);
