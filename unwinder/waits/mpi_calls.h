/** The peer and the tag of a send or a receive through mpi4py. */
#pragma once

#include "unwinder/capture/state/state.h"

/** While the target is held. It sets the thread's `collective`. */
void mpi_calls_read(struct capture *capture, struct thread *thread);
