/** Watches a process tree, and reports on stderr each process that a fault is about to kill. */
#pragma once

#include <sys/types.h>

#include "cli/arguments/options.h"

/** On failure, errno says why. */
bool tracer_seize(pid_t command);
/** Returns when `command` has ended, or is about to. What it leaves behind runs on, untraced. */
void tracer_serve(pid_t command, const struct options *options);
