/** Reading any number of targets, side by side, for one report. */
#pragma once

#include "collect/selection.h"

/**
 * Read the targets, each in a child process, and write the report to `fd` and the messages to
 * stderr. Returns the exit status. `why` adds to the selection the processes that it follows.
 */
int targets_report(const struct options *options, struct selection *selection, int fd);
