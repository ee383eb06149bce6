/** A thread has reached a line: send it through the trampolines of all that should stop there. */
#pragma once

#include "debugger/control/breakpoints/state.h"

/** Whether the step does not pass over this line, as `until` does those of its loop. */
static inline bool arrival_is_far_enough(const struct control *control,
                                         const struct arrival *arrival)
{
    return arrival->frame != control->step.frame ||
           arrival->code->bytecode->units[arrival->unit].line >= control->step.least_line;
}

/** The last frame in which the step could end is returning. Returns whether it is to end there. */
bool arrival_ends_thread(struct control *control);

/** Returns whether the thread has been parked. */
bool arrival_handle(struct control *control, struct arrival arrival);

/** The frame, at the line that the thread is parked for; NULL if it is not. */
const struct python_frame *arrival_parked_frame(struct control *control);
