/** The evidence for why a process waits, as opposed to what it waits for. */
#pragma once

#include "unwinder/capture/state/state.h"

/** While the target is held, once its waits are known. */
void causes_read(struct capture *capture);
/** Once the frames have their names. */
void causes_complete(struct capture *capture);
