/** Waits for an initialization that runs once: a C++ static's, call_once(), or a Rust Once. */
#pragma once

#include "unwinder/capture/state/state.h"
#include "unwinder/waits/waits_futex.h"

/** For a thread that sleeps on the futex, while the target is held. */
void once_waits_read(struct capture *capture, struct thread *thread, const struct futex *futex);
