/** Threads that are blocked in a system call on a pipe, a socket, a file or a child. */
#pragma once

#include "unwinder/capture/state/state.h"

/** While the target is held. peers.h finds the processes at the other end later. */
void call_waits_read(struct capture *capture);
