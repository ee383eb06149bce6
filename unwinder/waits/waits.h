/** What blocked threads wait for, and which thread has it. */
#pragma once

#include "unwinder/snapshot.h"

/** While the target is held: fill in `wait` for each thread that is blocked on a lock or the like.
 */
void waits_read(struct snapshot *snapshot);

/** Once frames have their names: add the waits for the GIL and the GPU, and the variables' names.
 */
void waits_complete(struct snapshot *snapshot);
