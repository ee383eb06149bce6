/** The exception that each thread is handling or unwinding. */
#pragma once

#include "unwinder/capture/state/state.h"

/** While the target is held. */
void thread_exceptions_read(struct capture *capture);
