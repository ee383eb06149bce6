/** Turns a GPU's lanes into threads of a snapshot: one for all that have the same stack. */
#pragma once

#include "cuda/cubin.h"

struct gpu_lane {
    struct gpu_thread place;
    uint32_t exception;      // 0 for none
    uint64_t pc, error_pc;   // the second is 0 if unknown; a lane may run on past its fault
    const uint64_t *callers; // return addresses, the innermost first
    size_t depth;
};

struct gpu_stacks {
    struct snapshot *snapshot;
    VECTOR(struct cubin) cubins; // of the current device
    size_t warp;                 // changes with each warp
    struct address_map groups, places;
    size_t frame_count;
};

void gpu_stacks_add(struct gpu_stacks *stacks, const struct gpu_lane *lane);

/** Put the faulting threads first, and find their host threads. */
void gpu_stacks_finish(struct gpu_stacks *stacks);
