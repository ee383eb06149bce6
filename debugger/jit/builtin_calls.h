/** The built-in function or method that a native frame runs. */
#pragma once

#include "unwinder/capture/state/state.h"

/** The object that was called to make `frame`, a native one of `thread`; 0 if that is not sure. */
uint64_t builtin_calls_find(struct capture *capture, const struct thread *thread,
                            const struct frame *frame);
