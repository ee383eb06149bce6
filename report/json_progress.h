/** What several samples of a process have shown, as JSON. */
#pragma once

#include "unwinder/snapshot/snapshot.h"
#include "unwinder/support/buffer.h"

/** The process's `progress`. Writes nothing after a single sample. */
void json_progress_put(struct buffer *out, const struct snapshot *snapshot);
