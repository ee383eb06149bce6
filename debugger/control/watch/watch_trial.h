/** Some virtual machines and sandboxes take a hardware watchpoint, and never trigger it. */
#pragma once

#include <stdbool.h>

/** Tried once, on a child of ours. If that cannot be traced, they are taken to work. */
bool watch_trial_works(void);
