/** The crashes that an expert knows at sight. Each is a row of a table. */
#pragma once

#include "unwinder/capture/state/state.h"

/** Fill in `evidence->known`, once its trap or its abort has been read. */
void known_causes_find(struct capture *capture, struct evidence *evidence);
