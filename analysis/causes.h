/** Why a process waits, where its memory shows that. */
#pragma once

#include "unwinder/snapshot/snapshot.h"

/** In the order in which they are told. */
enum cause_kind {
    HANG_BY_EXCEPTION,
    HANG_BY_DEAD_WORKER,
    HANG_BY_SELF_WAIT,
    HANG_BY_HELD_GIL,
    HANG_BY_EXIT
};

struct cause {
    enum cause_kind kind;
    const struct stack *stack; // that waits
    const struct thread_exception *exception;
    const struct dead_worker *worker;
    const struct frame *interruption; // for a thread that waits for itself
    const struct stack *other;        // that waits for the GIL
};

struct causes {
    VECTOR(struct cause) list;
};

void causes_find(struct arena *arena, const struct snapshot *snapshot, struct causes *ret);
