/** A plain Lock records no owner, but the `with` block that entered it shows one. */
#pragma once

#include "unwinder/capture/state/state.h"

/** For the threads that wait on one, while the target is held. */
void lock_holders_find(struct capture *capture);
/** For those that are left, look in the suspended tasks, once those have been read. */
void lock_holders_find_in_tasks(struct capture *capture);
