/** The processes at the other end of waits. */
#pragma once

#include "unwinder/capture/state/state.h"

/** For each wait that has clues. It may read the descriptors of every process, so it is slow. */
void peers_find(struct capture *capture);
