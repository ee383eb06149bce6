/** The keys of a report that are about a GPU. */
#pragma once

#include "analysis/gpu_kernels.h"
#include "unwinder/support/buffer.h"

/** The device, the kernel, the block and the thread. */
void json_gpu_put_place(struct buffer *out, const struct gpu_thread *gpu);

/** The GPU keys of any stack: a GPU's, or that of a thread which may be in a call of its driver. */
void json_gpu_put_stack(struct buffer *out, const struct stack *stack);

/** A process's `kernels`, if any is running. */
void json_gpu_put_kernels(struct buffer *out, const struct gpu_activity *activity);
