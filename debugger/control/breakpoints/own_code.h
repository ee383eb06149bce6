/** Which Python code is the user's own. Steps pass through the rest. */
#pragma once

#include "debugger/control/breakpoints/state.h"

#define MONITOR_FILE "<pyframes>"

enum code_kind {
    CODE_OWN = 0,
    CODE_STANDARD = 1,  // Python's library, while `just-my-code` is on
    CODE_GENERATED = 2, // likewise what has no file, such as a dataclass's methods
    CODE_SKIPPED = 4,   // by the debugger's `skip`
    CODE_MONITOR = 8,   // ours, while it is being loaded
};

void own_code_read_skips(struct request *request);

enum code_kind own_code_kind(const struct control *control, const struct code *code);

/** Whether the step that is under way may end in this code, which may be NULL. */
static inline bool own_code_ends_step(const struct control *control, const struct code *code)
{
    return code && !(own_code_kind(control, code) & control->step.passes);
}
