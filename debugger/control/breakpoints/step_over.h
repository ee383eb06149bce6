/**
 * The debugger single-steps a thread past a breakpoint whose condition is false. Without a GIL,
 * another thread can stop meanwhile, and the first keeps its trap flag: it would die of SIGTRAP if
 * the debugger were then killed.
 */
#pragma once

#include "debugger/control/breakpoints/state.h"

/** A listing lasts only for its request, and a condition asks after that. */
void step_over_note_breakpoints(const struct listing *listing);

/** Do the instruction at the breakpoint for the thread, if a function commonly starts with it. */
void step_over_entry(struct control *control);
