/** Finding the suspended greenlets. Nothing lists them, so this takes a walk over the heap. */
#pragma once

#include "unwinder/cpython/object.h"
#include "unwinder/tasks/task_set.h"

/** Add them, with their frames, names and threads. `wakers` gets gevent's objects that can wake
 * one.
 */
void task_greenlets_read(struct task_set *set, struct objects *wakers);
