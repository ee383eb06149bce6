/**
 * Breakpoints and steps in Cython code. Its lines have addresses, so each start of one gets an
 * internal breakpoint, where a thread is parked as at a Python line.
 */
#pragma once

#include "debugger/control/breakpoints/state.h"

/** Find the sites' addresses in the modules that are loaded. */
void cython_stops_bind(struct control *control);

/** Whether a site may be in a module that is yet to be loaded. */
bool cython_stops_await_module(const struct control *control);
/** The thread is at the start of PyModuleDef_Init(). Returns whether a site may be in that module.
 */
bool cython_stops_want_module(struct control *control);

/** `control->step` has been set, and the thread is parked at that line of Cython code. */
void cython_stops_begin_step(struct control *control, const struct parked *line, bool is_until);

/** Before the target runs: make `control->cython.wanted`. */
void cython_stops_plan(struct control *control);

/** The thread is at one of those, or at the entry of a native function. Fails unless that is
 * Cython's. */
bool cython_stops_answer(struct control *control, bool is_entry);
