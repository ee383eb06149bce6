/** Taking a snapshot. */
#pragma once

#include "unwinder/capture/state/state.h"

/** Read the target, release it, and then look up symbols. What is missing becomes a warning. */
struct capture *capture_take(struct program *program, const struct capture_options *options);

/** End the capture, and give its snapshot. Do this before the program is updated or destroyed. */
struct snapshot *capture_finish(struct capture *capture);

/** The same, and destroy the snapshot. `capture` may be NULL. */
void capture_discard(struct capture *capture);
