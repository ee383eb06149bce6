/** Which native frame each Python frame runs in. */
#pragma once

#include "unwinder/capture/state/state.h"

/**
 * Fill in `thread->hosts`, which never decreases. A frame that cannot be placed goes beside its
 * neighbours, with a warning.
 */
void merge_place_frames(struct capture *capture, struct thread *thread);
