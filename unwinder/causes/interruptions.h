/** Finalizers and signal handlers, which run in the middle of other code. */
#pragma once

#include "unwinder/capture/state/state.h"

/** While the target is held, once the holders of locks are known. */
void interruptions_read(struct capture *capture, struct thread *thread);
/** Once the thread's frames have their names. */
void interruptions_complete(struct thread *thread);
