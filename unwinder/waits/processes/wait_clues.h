/** What is noted of a wait while the target is held, to find its other end once it runs again. */
#pragma once

#include "unwinder/target/proc/file_locks.h"
#include "unwinder/target/target.h"

struct watched_descriptor {
    struct descriptor descriptor;
    bool is_for_writing;
};

/** A multiprocessing.SemLock. */
struct shared_lock {
    uint64_t object, type;
    uint64_t semaphore; // the address of its sem_t
    uint64_t inode;     // of the file that the semaphore is in; 0 if unknown
    size_t header_size; // of a Python object
    bool is_recursive;
    bool is_counted_here; // the target has taken it and released it unequally often
};

enum child_choice { CHILD_ANY, CHILD_BY_PID, CHILD_BY_GROUP };

struct wait_clues {
    uint64_t owner; // the Python object that the user knows the wait by; may be 0

    VECTOR(struct watched_descriptor) watched;
    bool may_have_socket_timeout; // one that was set on the socket, and is not in the call

    struct file_lock file_lock;
    bool range_is_unknown;

    enum child_choice child_choice;
    int child_id; // in the target's pid namespace

    struct shared_lock shared_lock; // its object is 0 unless the wait is for a lock
};
