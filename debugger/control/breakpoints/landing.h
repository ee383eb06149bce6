/**
 * A Python step is the debugger's own `next` or `finish`, so that it ends as they do. The thread
 * starts from a trampoline, and the debugger is told that it has called something which returns to
 * a landing. The debugger sets a breakpoint there and lets it run, until we park it at that
 * landing.
 */
#pragma once

#include "debugger/control/breakpoints/state.h"

/**
 * The thread is parked, and will have `trampoline` last. Choose the step's next landing, and tell
 * the module the frames that lead there.
 */
void landing_prepare(struct control *control, uint64_t trampoline, bool is_finish);

/** Choose the identity of the step's frame. */
void landing_identify(struct control *control);

/**
 * For a thread that a condition has just parked. The debugger looks for the frame that it was in,
 * and would take the parked record's small numbers for addresses, where a GPU's code has rules.
 */
void landing_end_stack(struct control *control);
