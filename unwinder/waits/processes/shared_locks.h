/** multiprocessing's locks and semaphores. */
#pragma once

#include "unwinder/capture/state/state.h"

/** For a thread that sleeps on the word at `futex`, while the target is held. */
void shared_locks_read(struct capture *capture, struct thread *thread, uint64_t futex);

/** What follows a SemLock's header, in every version. No installed header declares it. */
struct lock_fields {
    uint64_t semaphore;
    uint64_t last_ident; // of the thread that last took it in this process
    int32_t count;       // this process's acquisitions, less its releases
    int32_t max_value;
    int32_t is_plain; // and not an RLock
};

/** Fails if `object` is no SemLock. */
bool shared_locks_read_fields(struct cpython *py, uint64_t object, struct lock_fields *ret);
