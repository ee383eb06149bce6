/** What cuda-gdb has of a GPU: the dump that it has open, and its copies of the GPU's modules. */
#pragma once

#include "unwinder/capture/state/state.h"

/** Make the snapshot's GPU stacks those of the debugger's dump. Fails if it has none open. */
bool gpu_files_read_dump(struct capture *capture);

/** Whether it knows of any GPU code, in a dump or in a live process. */
bool gpu_files_has_modules(void);

/**
 * Append the frames at `address`, the innermost inlined one first, and give the start of their
 * function. With no module there, that is 0, and there is one frame without a name.
 */
uint64_t gpu_files_describe(struct arena *arena, const struct capture *capture, uint64_t address,
                            struct stack *stack);
