/** The evidence for a fault of the processor's: the instruction, and what its address had. */
#pragma once

#include "unwinder/capture/state/state.h"

/** Fill in `evidence->trap`, for its signal and its frame. */
void trap_read(struct capture *capture, struct evidence *evidence);

/** Whether `frame`, which a handler has interrupted, really had that trap. */
bool trap_confirm(struct target *target, const struct native_frame *frame,
                  const struct fatal_signal *signal);

/** Whether the frame's next instruction will fault. If so, this sets the signal and its address. */
bool trap_foresee(struct target *target, const struct native_frame *frame,
                  struct fatal_signal *ret);

/** Whether the address is in a mapped file, which has no page for it. */
bool trap_is_past_file(struct target *target, uint64_t address);
