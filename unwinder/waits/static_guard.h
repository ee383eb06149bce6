/** Which frame is initializing a C++ static. Its guard records no owner, so the code is read. */
#pragma once

#include "unwinder/image/stack.h"

/** Set the first three, and leave the rest zero. */
struct static_guard {
    struct modules *modules;
    uint64_t address;
    const struct native_frame *waiter; // one that is calling __cxa_guard_acquire() for it
    size_t steps;
};

/** Whether the frame's code leads on to the guard's release without first acquiring it. */
bool static_guard_is_held_by(struct static_guard *guard, const struct native_frame *frame);
