/** What blocked threads wait for, and which thread has it. */
#pragma once

#include "unwinder/capture/state/state.h"
#include "unwinder/waits/waits_futex.h"

/** While the target is held: fill in `wait` for each thread that is blocked on a lock or the like.
 */
void waits_read(struct capture *capture);

/**
 * Once frames have their names: add the waits for the GIL and the GPU, and the names of variables
 * in native code. Unless a debugger has stopped the target, this ends with waits_look_outside().
 */
void waits_complete(struct capture *capture);

/** Find the other processes that are waited for. That is too slow for each of a debugger's stops.
 */
void waits_look_outside(struct capture *capture);
