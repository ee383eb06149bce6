/**
 * An administrator may install pyframes setuid, or with capabilities, so that it can read any job.
 * Those rights serve only to take hold of a process. No file is opened or parsed with them.
 */
#pragma once

#include "unwinder/support/error.h"

/** Give up for good what the installation has added to the user's own rights. */
struct error *privileges_drop(void);

/**
 * The same, in a reader that now holds its process. The user still cannot trace that reader.
 * Returns whether there were any to give up, and ends this process if they cannot be.
 */
bool privileges_drop_when_holding(void);
