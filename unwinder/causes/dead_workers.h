/** Workers of multiprocessing that have died while their parent waits for them. */
#pragma once

#include "unwinder/capture/state/state.h"

/** While the target is held, once its waits are known. */
void dead_workers_read(struct capture *capture);
