/** Whether hardware watchpoints can be used. A debugger takes one even where they cannot. */
#pragma once

#include "debugger/control/breakpoints/state.h"

/** Why they cannot, or NULL. The machine is tried once, on a child of ours. */
const char *watch_trial_obstacle(const struct control *control);
