/** A way to learn that a thread has reached a Python line. There are two. */
#pragma once

#include "debugger/control/breakpoints/state.h"

struct watcher {
    /** Why it cannot serve this process, with the way out; or NULL. */
    const char *(*obstacle)(struct control *control);
    /** Whether the interpreter has started far enough. */
    bool (*is_ready)(struct control *control);
    /** `control->step` has been set, for these frames of its thread. */
    struct error *(*begin_step)(struct control *control, const struct python_stack *stack);
    /** Give an obstacle to each bound site that it has no room for. */
    void (*plan)(struct control *control, struct request *request);
    /** Before the target runs: where an internal breakpoint is to ask `question`, or 0. */
    uint64_t (*arm)(struct control *control, struct request *request, enum question question);
    /** Nothing needs it any more. */
    void (*disarm)(struct control *control, struct request *request);
    void (*answer)(struct control *control, enum question question);
};

extern const struct watcher hardware_watcher, monitor_watcher;

/** Set `control->plan.available`. */
void hardware_watcher_count_registers(struct control *control);

/** Watchpoints cannot do all that is asked. Fails unless the monitor may be used without leave.
 * With no `request`, the thread is at the start of a function of new_code.h. */
bool monitor_watcher_take_over(struct control *control, struct request *request);

static inline const struct watcher *watcher_of(const struct control *control)
{
    return control_may_monitor(control) && !control->awaits_monitor &&
                   cpython_since(&control->inferior.py, 3, 12)
               ? &monitor_watcher
               : &hardware_watcher;
}
