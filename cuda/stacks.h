/** Turns a GPU's lanes into stacks of a snapshot: one for all that have the same stack. */
#pragma once

#include "cuda/cubin.h"

/** One launch of a kernel. Each is 0 if unknown. */
struct gpu_grid {
    uint64_t entry;
    uint32_t launcher_tid, owner_tid; // the host threads that launched it, and that own its context
};

struct gpu_lane {
    struct gpu_thread place;
    struct gpu_grid grid;
    uint32_t exception; // 0 for none
    uint64_t pc;
    uint64_t top; // where it faulted, as a lane may run on past that; otherwise its pc
    bool has_no_pc;
    const uint64_t *callers; // return addresses, the innermost first
    size_t depth;
    size_t driver_depth; // how many of its innermost frames are the driver's, as for assert()
};

struct gpu_stacks {
    struct capture *capture;
    VECTOR(struct cubin) cubins; // of the current device
    size_t warp;                 // changes with each warp
    struct address_map groups, places;
    VECTOR(struct stack *) found;
    size_t frame_count;
    bool names_generator; // as the dumps of recent drivers do
};

/** Where the function that holds `address` starts; 0 if no module has it. */
uint64_t gpu_stacks_function_start(struct gpu_stacks *stacks, uint32_t device, uint64_t address);

void gpu_stacks_add(struct gpu_stacks *stacks, const struct gpu_lane *lane);

/** Find their host threads, and add them to the snapshot, with the faulting ones first. */
void gpu_stacks_finish(struct gpu_stacks *stacks);
