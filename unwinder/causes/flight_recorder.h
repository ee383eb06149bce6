/** The collective calls that PyTorch's Flight Recorder has in memory. */
#pragma once

#include "unwinder/capture/state/state.h"

/** While the target is held. */
void flight_recorder_read(struct capture *capture);
