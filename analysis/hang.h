/** What a process's waits add up to. */
#pragma once

#include "unwinder/capture/snapshot.h"

struct deadlock {
    VECTOR(const struct thread *) threads; // each waits for the next, and the last for the first
    const char *sentence;
};

struct hang {
    VECTOR(struct deadlock) deadlocks;
    VECTOR(const char *) sentences; // of the other waits
};

/** With `only_deadlocks`, other waits are not told. The result lives in the target's arena. */
void hang_explain(struct snapshot *snapshot, bool only_deadlocks, struct hang *ret);

/** "the lock `journal`, held by thread 7 (audit)". */
void hang_append_wait(const struct wait *wait, struct buffer *out);
