/** Whether a thread waits for the GIL, or is collecting garbage. */
#pragma once

#include "unwinder/capture/snapshot.h"

/** On entry, `thread->is_collecting` says whether any thread of its interpreter may be. */
void activity_find(struct snapshot *snapshot, struct thread *thread);
