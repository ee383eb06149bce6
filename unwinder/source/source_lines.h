/** The text of the lines that the user's own frames are at. */
#pragma once

#include "unwinder/capture/state/state.h"

/** While the target is held: what the lines will be checked against, and Jupyter's cells. */
void source_lines_read(struct capture *capture);

/**
 * Give each such frame of the snapshot its `source_text`, unless its file may no longer be the one
 * that was compiled. Files can be slow to read, so this is for once the target has been released.
 */
void source_lines_complete(struct capture *capture);
