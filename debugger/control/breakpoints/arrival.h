/** A thread has reached a line: send it through the trampolines of all that should stop there. */
#pragma once

#include "debugger/control/breakpoints/state.h"
#include "unwinder/cpython/exceptions.h"

struct arrival {
    uint64_t frame;
    const struct known_code *code; // NULL in native code
    int unit;
    bool starts_call;
    bool skips_breakpoints; // they have had their turn
    bool ends_step;
    int call_size; // of the call before `unit`, if the monitor has hidden that instruction; or 0

    // With an exception, no line has started.
    const struct raised *raised; // may be NULL
    bool is_first_raise, is_uncaught;
    uint64_t traceback; // that `frame` is in, if it has ended
    const char *news;
};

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
