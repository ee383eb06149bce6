/**
 * Without a GIL, a garbage collection and the like first stop the world: they wait until no other
 * thread is attached to the interpreter. One that blocks in C while attached stops them all for
 * good.
 */
#pragma once

#include "unwinder/capture/state/state.h"

/** Set the waits of the thread that is stopping the world, and of those that it has stopped. */
void world_waits_read(struct capture *capture);
