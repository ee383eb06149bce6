/** What is said of a GPU. The texts are not yet escaped. */
#pragma once

#include "analysis/gpu_kernels.h"
#include "unwinder/support/buffer.h"

/** "GPU 0, block (1, 0, 0), thread (5, 0, 0), and 31 more like it, in 1 warp". */
void gpu_tell_title(const struct gpu_thread *gpu, struct buffer *out);

/** "Warp Illegal Address in the kernel step, by block (1, 0, 0), thread (5, 0, 0)". */
void gpu_tell_exception(const struct stack *stack, struct buffer *out);

/** A frame's place, or why it has none. */
void gpu_tell_place(const struct frame *frame, struct buffer *out);

/** The host thread behind a GPU's stack, and where that is. Nothing if it is not known. */
void gpu_tell_host(const struct stack *stack, struct buffer *out);

/** Append the sentences on the kernels that are running, and on the threads that are in calls. */
void gpu_tell_activity(struct arena *arena, const struct gpu_activity *activity,
                       struct strings *ret);
