/** What a GPU that has not faulted is busy with, and the host's threads that are in its driver. */
#pragma once

#include "unwinder/snapshot/snapshot.h"

/** A kernel's threads that are on one source line. */
struct gpu_spot {
    const struct frame *frame; // may be NULL
    const char *barrier;       // that their warps wait at; may be NULL
    size_t threads;
};

/** The threads of one kernel, on one GPU and from one host thread. */
struct gpu_kernel {
    const struct stack *first;
    size_t threads;
    VECTOR(struct gpu_spot) spots; // the most crowded first
};

struct gpu_activity {
    VECTOR(struct gpu_kernel) kernels;
    VECTOR(const struct stack *) callers; // in a call of CUDA or NCCL, and not known to wait
};

/** The result points into the snapshot, and into `arena`. */
void gpu_kernels_find(struct arena *arena, const struct snapshot *snapshot,
                      struct gpu_activity *ret);

/** The innermost frame of the user's own in a GPU's stack; NULL if it has no frames. */
const struct frame *gpu_kernels_place(const struct stack *stack);
