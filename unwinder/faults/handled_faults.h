/** Faults that the program's own handler has taken, and that no signal of the target's shows. */
#pragma once

#include "unwinder/capture/state/state.h"

/** If a handler on the evidence's stack has interrupted a trap, make that the evidence's signal. */
void handled_faults_find_original(struct target *target, struct evidence *evidence);

/**
 * Set the evidence's signal, stack and frame to those of a fault that a handler has swallowed. That
 * is the one which `run` has followed or else, unless the process has died of a fault, that of any
 * thread. In a live process it may be one that the handler is about to mend: see `is_unconfirmed`.
 */
void handled_faults_find(struct capture *capture, struct evidence *evidence);
