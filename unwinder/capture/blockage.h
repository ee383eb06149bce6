/** What a thread or a task waits for, and who can end the wait. It is part of a snapshot. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "unwinder/support/memory.h"

struct stack;

enum wait_kind {
    WAIT_NONE,
    WAIT_LOCK,
    WAIT_RLOCK,
    WAIT_MUTEX,
    WAIT_IMPORT,
    WAIT_THREAD, // for it to end
    WAIT_SIGNAL, // on an Event, a Queue or the like, which no thread owns
    WAIT_GIL,
    WAIT_GPU,
    WAIT_SEMAPHORE, // one that processes share, as multiprocessing's locks are
    WAIT_FILE_LOCK,
    WAIT_PIPE,
    WAIT_SOCKET,
    WAIT_CHILD, // for it to end
    WAIT_ONCE,  // for another thread to finish an initialization
    WAIT_TASK,  // for it to end
    WAIT_COLLECTIVE,
    WAIT_IO,     // on a file, in uninterruptible sleep
    WAIT_SLEEP,  // of a task
    WAIT_WORKER, // for a result from the process that is making it
};

/** What the waiter tries to do with a pipe, a socket or a file. */
enum wait_action {
    ACTION_UNKNOWN,
    ACTION_READ,
    ACTION_WRITE,
    ACTION_OPEN,
    ACTION_ACCEPT,
    ACTION_CONNECT,
};

/** A process at the other end of a wait. */
struct peer {
    int pid;
    const char *name; // as `ps` shows it; may be NULL
};

/** The arguments of a collective call. Each may be NULL. */
struct collective {
    const char *call, *group, *shape, *dtype;
    const char *ranks; // that it waits for, as "0-3,7"
};

struct blockage {
    enum wait_kind kind;
    enum wait_action action;
    /** The address of the lock or the like, or the inode of a pipe, socket or file; 0 if unknown.
     */
    uint64_t object;
    const char *type; // of that object: "Queue", "asyncio.Lock", "flock", "TCP"; may be NULL
    /** A variable, a path, the module that is being imported, or the call; may be NULL. */
    const char *name;
    const char *detail; // the address of a socket's peer, or a file's file system; may be NULL
    const struct collective *collective; // for WAIT_COLLECTIVE; may be NULL
    int64_t batch;                       // for WAIT_WORKER: the number of the result

    const struct stack *holder; // in this process; NULL if unknown
    /** For a plain Lock in a cycle of waits: a thread outside it that may yet release the lock. */
    const struct stack *releaser;
    /** For a wait on several tasks, as in gather(): those that have not ended. */
    VECTOR(const struct stack *) awaited;

    /** Every process that was found at the other end. This process may be one of them. */
    VECTOR(struct peer) peers;
    int holder_pid; // the only peer, if that is another process; else 0
    int holder_tid; // its thread that holds the lock; 0 if any of its threads can end the wait
    bool peers_are_complete; // nothing but a peer can end the wait
    bool needs_all;          // of `peers` or `awaited`; else any one of them can end the wait

    bool holder_is_gone;
    bool has_timeout;
};

/** The thread without which the wait will not end. A wait with a timeout ends by itself. */
static inline const struct stack *wait_blocker(const struct blockage *wait)
{
    return wait->has_timeout ? NULL : wait->holder;
}
