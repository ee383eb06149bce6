/** multiprocessing's locks and semaphores. */
#pragma once

#include "unwinder/capture/state.h"
#include "unwinder/capture/wait_clues.h"

/** For a thread that sleeps on the word at `futex`, while the target is held. */
void shared_locks_read(struct capture *capture, struct thread *thread, uint64_t futex);

struct shared_lock_holder {
    int pid, tid;      // each is 0 if unknown
    bool must_release; // that thread has entered it as an RLock, or in a `with` block
    bool none_has_it;  // every process that was found to share it was read
};

/** Look in the target's relatives, which are not stopped for it. */
void shared_locks_find_holder(struct target *target, struct neighbours *neighbours,
                              const struct shared_lock *lock, struct shared_lock_holder *ret);
