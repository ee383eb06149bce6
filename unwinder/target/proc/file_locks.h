/** The processes whose locks on a file are in the way of another lock. */
#pragma once

#include "unwinder/target/proc/descriptor.h"
#include "unwinder/target/proc/neighbours.h"
#include "unwinder/target/proc/procfs.h"

enum file_lock_kind {
    FILE_LOCK_FLOCK,
    FILE_LOCK_POSIX, // a process's, on a range
    FILE_LOCK_OFD,   // an open file's, on a range
};

struct file_lock {
    enum file_lock_kind kind;
    bool is_exclusive;
    uint64_t first, last; // bytes
};

struct file_lock_holders {
    struct numbers pids;
    bool are_all;      // no other process can let one of those locks go
    bool are_separate; // each has a lock of its own, and not one that it inherited
};

/** For the lock that process `pid` wants on `file`, of which the link alone may be known. The
 * result is in the neighbours' arena. */
void file_locks_find_holders(struct neighbours *neighbours, int pid, const struct descriptor *file,
                             const struct file_lock *wanted, struct file_lock_holders *ret);
