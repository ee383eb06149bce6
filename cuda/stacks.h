/** Turns a GPU's lanes into stacks of a snapshot: one for all that have the same stack. */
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
    struct capture *capture;
    VECTOR(struct cubin) cubins; // of the current device
    size_t warp;                 // changes with each warp
    struct address_map groups, places;
    VECTOR(struct stack *) found;
    size_t frame_count;
};

void gpu_stacks_add(struct gpu_stacks *stacks, const struct gpu_lane *lane);

/** Find their host threads, and add them to the snapshot, with the faulting ones first. */
void gpu_stacks_finish(struct gpu_stacks *stacks);
