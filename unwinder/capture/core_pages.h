/** What a small core needs besides the pages that a capture reads. */
#pragma once

#include "unwinder/capture/state/state.h"

/**
 * Have the target keep what a debugger will read, and say which mappings are only partly saved. It
 * must be held, and have been keeping its pages since before the capture.
 */
void core_pages_keep(struct capture *capture);
