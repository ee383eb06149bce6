/**
 * Following a step with hardware watchpoints. A frame records each instruction that it starts, so
 * that record is watched: in the frame of the step and in its caller or, for a step that enters
 * calls, in whichever frame is innermost.
 */
#pragma once

#include "debugger/control/breakpoints/arrival.h"

/** The debug registers that a step of this thread needs. */
int tracer_begin(struct control *control, const struct python_stack *stack);

/** The threads run on untraced, so the next step cannot go on from what the last one saw. */
void tracer_forget(void);

/** The frame in which it would now end. */
uint64_t tracer_frame(void);

/** What to watch now, the most needed first. Returns their number. */
size_t tracer_addresses(struct control *control, uint64_t ret[static DEBUG_REGISTERS]);

/** The step's thread has touched a watched byte. Fails unless it has reached a line. */
bool tracer_look(struct control *control, struct arrival *ret);

/** The stepped thread is about to record this line. Returns whether the step ends there. */
bool tracer_note(struct control *control, const struct arrival *arrival);
