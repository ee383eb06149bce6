/** The part of waits.h for Python's own locks, whose layouts no header declares. */
#pragma once

#include "unwinder/capture/state/state.h"

/** For a thread that is blocked on the word at `futex`. */
void python_waits_read(struct capture *capture, struct thread *thread, uint64_t futex);

/** From 3.13, the address that a thread is parked on in the interpreter's parking lot; else 0. */
uint64_t python_waits_parked_address(struct cpython *py, const struct thread *thread);
