/** What a thread or a task waits for, and who can end the wait. It is part of a snapshot. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "unwinder/support/memory.h"

struct stack;

enum wait_trait {
    WAIT_HAS_INODE = 1,      // its object is an inode, not an address
    WAIT_IS_OUTSIDE = 2,     // another process or a device can end it, unless a holder is known
    WAIT_IS_FOR_TURN = 4,    // the holder has what only one thread may have at a time
    WAIT_IS_JOIN = 8,        // it lasts until the holder has ended
    WAIT_IS_TOLD_ALONE = 16, // no sentence is shared with another thread's wait
};

/** A row for each kind: its name in JSON, and its traits. report/sentences/wait.c words it. */
#define WAIT_KINDS(ROW)                                                                            \
    ROW(LOCK, "lock", WAIT_IS_FOR_TURN)                                                            \
    ROW(RLOCK, "rlock", WAIT_IS_FOR_TURN)                                                          \
    ROW(MUTEX, "mutex", WAIT_IS_FOR_TURN)                                                          \
    ROW(IMPORT, "import", WAIT_IS_FOR_TURN)                                                        \
    ROW(GIL, "gil", WAIT_IS_FOR_TURN)                                                              \
    /* For another thread to finish an initialization. */                                          \
    ROW(ONCE, "once", WAIT_IS_FOR_TURN)                                                            \
    /* Without a GIL: for a thread to stop, or for the thread that stopped it to go on. */         \
    ROW(WORLD, "stop-the-world", WAIT_IS_FOR_TURN)                                                 \
    ROW(THREAD, "thread", WAIT_IS_JOIN)                                                            \
    ROW(TASK, "task", WAIT_IS_JOIN)                                                                \
    /* On an Event, a Queue or the like, which no thread owns. */                                  \
    ROW(SIGNAL, "notification", 0)                                                                 \
    ROW(SLEEP, "sleep", 0)                                                                         \
    ROW(GPU, "gpu", WAIT_IS_OUTSIDE | WAIT_IS_TOLD_ALONE)                                          \
    ROW(COLLECTIVE, "collective", WAIT_IS_OUTSIDE | WAIT_IS_TOLD_ALONE)                            \
    /* Shared by processes, as multiprocessing's locks are. */                                     \
    ROW(SEMAPHORE, "semaphore", WAIT_IS_OUTSIDE)                                                   \
    /* For a result from the process that is making it. */                                         \
    ROW(WORKER, "worker", WAIT_IS_OUTSIDE)                                                         \
    ROW(CHILD, "child", WAIT_IS_OUTSIDE)                                                           \
    ROW(FILE_LOCK, "file-lock", WAIT_IS_OUTSIDE | WAIT_HAS_INODE)                                  \
    ROW(PIPE, "pipe", WAIT_IS_OUTSIDE | WAIT_HAS_INODE)                                            \
    ROW(SOCKET, "socket", WAIT_IS_OUTSIDE | WAIT_HAS_INODE)                                        \
    /* On a file, a terminal, or a descriptor of an unknown kind. */                               \
    ROW(IO, "io", WAIT_IS_OUTSIDE | WAIT_HAS_INODE)

#define WAIT_ENUMERATOR(kind, name, traits) WAIT_##kind,
/** WAIT_UNKNOWN is any kind that only a later release has, in a saved report. */
enum wait_kind { WAIT_NONE, WAIT_KINDS(WAIT_ENUMERATOR) WAIT_UNKNOWN };

#define WAIT_ROW(kind, name, traits) [WAIT_##kind] = {name, traits},
static const struct {
    const char *name;
    int traits;
} wait_kinds[WAIT_UNKNOWN + 1] = {WAIT_KINDS(WAIT_ROW)};

/** What the waiter tries to do with a pipe, a socket, a file or a semaphore. */
enum wait_action {
    ACTION_UNKNOWN,
    ACTION_READ,
    ACTION_WRITE,
    ACTION_OPEN,
    ACTION_ACCEPT,
    ACTION_CONNECT,
    ACTION_LOCK, // a semaphore that serves as a lock, and so has a holder
};

/** A process at the other end of a wait. */
struct peer {
    int pid;
    const char *name; // as `ps` shows it; may be NULL
    bool is_self;
};

/** Where the `with` block is that holds a lock. */
struct lock_place {
    const char *kind; // of a suspended frame: "generator", "coroutine" or "call"
    const char *function, *file;
    int line;
    uint64_t generator; // if any thread that has this object may resume it; else 0
};

/** The thread of the parent from which a fork inherited a lock. */
struct parent_thread {
    int pid, tid;            // the second is 0 if unknown
    const char *name;        // may be NULL
    struct lock_place place; // its function is NULL if unknown
};

/** The arguments of a collective call. Each may be NULL. */
struct collective {
    const char *call, *group, *shape, *dtype;
    const char *ranks;      // that it waits for, as "0-3,7"
    const char *peer, *tag; // of an MPI send or receive; the peer's rank is its communicator's
};

/** Whether it waits for one rank, and not for a group. */
enum direction { DIRECTION_NONE, DIRECTION_SEND, DIRECTION_RECEIVE };

static inline enum direction collective_direction(const struct collective *collective)
{
    const char *call = collective && collective->call ? collective->call : "";
    return strcasestr(call, "send")   ? DIRECTION_SEND
           : strcasestr(call, "recv") ? DIRECTION_RECEIVE
                                      : DIRECTION_NONE;
}

struct wait_record {
    enum wait_kind kind;
    enum wait_action action;
    /** The address of a lock or the like, or an inode; 0 if unknown. */
    uint64_t object;
    const char *type; // of that object: "Queue", "asyncio.Lock", "flock", "TCP"; may be NULL
    /** A variable, a path, the module that is being imported, or the call; may be NULL. */
    const char *name;
    const char *detail; // the address of a socket's peer, or a file's file system; may be NULL
    const struct collective *collective; // for WAIT_COLLECTIVE; may be NULL
    int64_t batch;                       // for WAIT_WORKER: the number of the result

    const char *summary; // only from a saved report: what follows "waits for"

    // For a wait in a system call.
    const char *call; // its name, if the wait is for a file system
    bool has_descriptor;
    int descriptor;
    size_t other_descriptors; // that it polls too
    bool is_uninterruptible;
    bool is_unaccepted; // the peers of a socket are those that listen for it

    const struct stack *holder; // in this process; NULL if unknown
    /** The suspended frame that holds a Lock. Any `holder` is the thread that would resume it. */
    const struct lock_place *suspended;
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
    bool holder_may_be_killed; // no process that shares the lock shows that it has it
    bool may_be_inherited;     // over a fork, from a thread that this process lacks
    const struct parent_thread *parent_thread; // that thread, if it was found
    bool has_timeout;
    bool has_alarm; // a handler of SIGALRM would interrupt it, and an alarm may be set

    // The fields below mean nothing once the capture has ended.
    uint64_t lost_owner; // with `holder_is_gone`, the pthread_t or the id that the lock records
    const struct wait_clues *clues; // NULL once the peers have been sought
};

/** The thread without which the wait will not end. A wait with a timeout ends by itself. */
static inline const struct stack *wait_blocker(const struct wait_record *wait)
{
    return wait->has_timeout ? NULL : wait->holder;
}

static inline bool wait_has_trait(const struct wait_record *wait, enum wait_trait trait)
{
    return wait_kinds[wait->kind].traits & trait;
}

/** Whether something outside the process, such as another process or a device, can end the wait. */
static inline bool wait_is_on_outside(const struct wait_record *wait)
{
    return wait_has_trait(wait, WAIT_IS_OUTSIDE) && !wait->holder;
}
