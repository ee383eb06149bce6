/**
 * Evidence that threads of several processes were all asleep at one instant. Processes are read one
 * after another, and two that talk to each other are then often each seen waiting for the other.
 */
#pragma once

#include "collect/selection.h"

/**
 * Note each sleeping thread of the targets, without stopping any. With `settles`, then wait for
 * what may be on its way through a socket. Do this before any of them is held.
 */
void quiescence_note(struct arena *arena, struct selected *const *targets, size_t count,
                     bool settles);
/** The same for every process of the selection. */
void quiescence_note_all(struct selection *selection, bool settles);

/** The target's reader calls this during the hold, and quiescence_apply() after it. */
void quiescence_check_held(const struct selected *selected, struct target *target);
/** Returns whether a thread that waits with no timeout has woken, or may have peers that were not
 * found. */
bool quiescence_apply(const struct selected *selected, struct snapshot *snapshot);
