/** Finding the suspended greenlets. Nothing lists them, so this takes a walk over the heap. */
#pragma once

#include "unwinder/capture/task_set.h"
#include "unwinder/cpython/object.h"

/** Add them, with their frames, names and threads. `wakers` gets gevent's objects that can wake
 * one.
 */
void task_greenlets_read(struct task_set *set, struct objects *wakers);
