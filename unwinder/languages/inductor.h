/** The model's own line, for a frame of the Python code that torch.compile has generated. */
#pragma once

#include "unwinder/capture/state/state.h"

/** While the target is held. */
void inductor_read(struct capture *capture);
/** Give those frames their origins. It reads the generated files. */
void inductor_complete(struct capture *capture);
