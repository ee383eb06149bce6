/** What a snapshot has of an asyncio task or a greenlet, besides its stack. */
#pragma once

#include "unwinder/snapshot/stack.h"
#include "unwinder/support/address_map.h"

enum task_state {
    TASK_SUSPENDED, // until something wakes it; the stack's wait says what, where that is known
    TASK_READY,     // it runs when its event loop comes to it
    TASK_RUNNING,   // its frames are on its thread's stack too
};

extern const char *const task_kind_names[TASK_GREENLET + 1],
    *const task_state_names[TASK_RUNNING + 1];

struct task {
    enum task_state state;
    size_t id; // from 1, in the order of the snapshot
    uint64_t object;
    const struct stack *thread; // the one that runs it or its event loop; NULL if unknown

    /** Tasks are alike if their frames, their states and the kinds of their waits are. */
    const struct stack *first_alike, *next_alike;
    size_t alike;       // how many, on the first of them
    bool shares_frames; // its array of frames is that of an earlier task
};

/** Add a task to those that are like it. `frames` is a hash of its frames. */
void task_join_alike(struct arena *arena, struct address_map *last_alike, struct stack *stack,
                     uint64_t frames);
