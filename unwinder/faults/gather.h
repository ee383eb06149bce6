/** Gathering the evidence for a fatal signal, and for a symbol clash. */
#pragma once

#include "unwinder/capture/state/state.h"

/** Fill in the snapshot's signal and its `evidence` anew, from the target's signal. */
void gather_evidence(struct capture *capture);
