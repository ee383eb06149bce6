/** Which process holds one of multiprocessing's locks. Each keeps its own count of it. */
#pragma once

#include "unwinder/waits/processes/wait_clues.h"

struct shared_lock_holder {
    int pid, tid;      // each is 0 if unknown
    bool must_release; // that thread has entered it as an RLock, or in a `with` block
    bool none_has_it;  // it stayed taken, while every process that shares it was read twice
};

/** Look in the target's relatives, which are not stopped for it. `waiter` is a thread's id. */
void shared_lock_holder_find(struct target *target, int waiter, struct neighbours *neighbours,
                             const struct shared_lock *lock, struct shared_lock_holder *ret);
