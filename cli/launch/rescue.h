/** Getting a backtrace out of a debugger whose embedded Python is broken. */
#pragma once

#include "doctor/debugger_probe.h"
#include "unwinder/support/error.h"

struct rescue {
    const char *program;
    struct debugger_command extras; // its words go after the user's options
};

/** `own` is the debugger with the user's options that set it up. Says on stderr what it changes. */
struct error *rescue_plan(struct arena *arena, const struct debugger_command *own,
                          struct rescue *ret);

/** Whether this debugger needs the module's shield. Says on stderr if it needs the launcher. */
bool rescue_needs_shield(const char *name);
