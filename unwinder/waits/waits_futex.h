/** The futex that a thread waits on. */
#pragma once

#include "unwinder/target/target.h"

struct futex {
    uint64_t address, expected;
    bool has_timeout;
    bool is_private; // to this process
};

/** The arguments of the futex wait that the thread is in, by the number of its system call. */
bool waits_futex_of(const struct arch *arch, const struct target_thread *thread, struct futex *ret);

/**
 * Whether the thread sleeps on a futex. If the word has changed, it is about to wake. That test
 * also tells a futex from the other calls that the kernel resumes under one number, such as poll().
 */
bool waits_futex_sleeps(struct target *target, const struct target_thread *thread,
                        struct futex *ret);
