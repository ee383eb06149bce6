/** The part of waits.h for Python's own locks, whose layouts no header declares. */
#pragma once

#include "unwinder/capture/state.h"

/** For a thread that is blocked on the word at `futex`. */
void python_waits_read(struct capture *capture, struct thread *thread, uint64_t futex);
