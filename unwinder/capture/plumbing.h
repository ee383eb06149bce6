/** Which frames the brief view drops. */
#pragma once

#include "unwinder/capture/snapshot.h"

/** Set each frame's role. A thread's innermost frame is always shown. */
void plumbing_mark(const struct snapshot *snapshot, struct thread *thread);
