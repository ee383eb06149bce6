/** A thread that waits for the other ranks of its job. */
#pragma once

#include "unwinder/capture/state/state.h"

/** While the target is held: read the arguments of the torch.distributed call that it is in. */
void collectives_read(struct capture *capture, struct thread *thread);

/** Once its frames have their names, and its other waits are known. */
void collectives_complete(struct thread *thread);
