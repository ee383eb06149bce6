/** The text of the lines that the user's own frames are at. */
#pragma once

#include "unwinder/capture/state.h"

/**
 * Give each such frame of the snapshot its `source_text`, unless its file may no longer be the one
 * that was compiled. Files can be slow to read, so this is for a target that has been released.
 */
void source_lines_find(struct capture *capture);
