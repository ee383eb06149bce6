/**
 * What gevent's greenlets wait for. gevent is compiled, so its calls leave no frames. But whatever
 * a greenlet waits on keeps a way to wake it, and that leads from the object to the greenlet.
 */
#pragma once

#include "unwinder/cpython/object.h"
#include "unwinder/tasks/task_set.h"

/** Whether it is a type of gevent's, other than a greenlet, that can be waited on. */
bool task_gevent_is_waker(struct cpython *py, const struct object_type *type);

/** `wakers` has those objects and the greenlets. The locks' holders must have been noted. */
void task_gevent_find_waits(struct task_set *set, const struct objects *wakers);
