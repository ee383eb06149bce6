/** A thread that waits for a coroutine which it has given to an event loop. */
#pragma once

#include "unwinder/capture/state/state.h"

/** For a future of asyncio.run_coroutine_threadsafe(): the thread of its loop. Else NULL. */
const struct thread *future_waits_find_loop(struct capture *capture, uint64_t future);
