/** An administrator may install pyframes setuid, or with capabilities, so that it can read any job.
 */
#pragma once

#include "unwinder/support/error.h"

/**
 * Give up for good what the installation has added to the user's own rights. Only `dump` and `why`
 * keep that: the other commands load libraries, run programs or write files that the user chooses.
 */
struct error *privileges_drop(void);
