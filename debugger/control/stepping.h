/** The start and the end of a Python step. */
#pragma once

#include "debugger/control/breakpoints/state.h"

struct step_request {
    enum step_kind kind;
    bool is_plain;     // the debugger's own command is about to run
    bool is_until;     // with no location
    bool has_location; // it is an `until` or an `advance` with one, and `step.goal` has been set
};

bool stepping_is_at_line(struct control *control);

/** Whether the debugger's own `next`, `step` or `finish` is now to go by Python lines. */
bool stepping_takes_over(struct control *control, struct request *request, enum step_kind kind);

/** The reply leaves in $pyframes_command the command that runs it: see gdbinit/control.gdb. */
struct error *stepping_begin(struct control *control, struct request *request,
                             const struct step_request *wanted);

/** The target has stopped, for whatever reason. Returns whether it was parked for that stop. */
bool stepping_end(struct control *control, struct request *request);
