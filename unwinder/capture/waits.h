/** What blocked threads wait for, and which thread has it. */
#pragma once

#include "unwinder/capture/state.h"

struct futex {
    uint64_t address, expected;
    bool has_timeout;
};

/** The arguments of the futex wait that the thread is in, by the number of its system call. */
bool waits_futex_of(const struct arch *arch, const struct target_thread *thread, struct futex *ret);

/** While the target is held: fill in `wait` for each thread that is blocked on a lock or the like.
 */
void waits_read(struct capture *capture);

/** Once frames have their names: add the waits for the GIL and the GPU, and the mutexes' names.
 */
void waits_complete(struct capture *capture);
