/** A thread has reached a line: send it through the trampolines of all that should stop there. */
#pragma once

#include "debugger/control/breakpoints/state.h"

struct arrival {
    uint64_t frame;
    const struct known_code *code; // NULL in native code
    int unit;
    bool starts_call;
    bool skips_breakpoints; // they have had their turn
    bool ends_step;
};

/** Returns whether the thread has been parked. */
bool arrival_handle(struct control *control, struct arrival arrival);
