/** What the guard's records say of a fatal signal. */
#pragma once

#include "unwinder/capture/state/state.h"

/** Fill in `evidence->misuse` and `is_guarded`, once its trap or its abort has been read. */
void guard_read(struct capture *capture, struct evidence *evidence);
