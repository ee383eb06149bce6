/** Whether a thread waits for the GIL, or is collecting garbage. */
#pragma once

#include "unwinder/capture/state/state.h"

/** On entry, `thread->stack.is_collecting` says whether any thread of its interpreter may be. */
void activity_find(struct capture *capture, struct thread *thread);
