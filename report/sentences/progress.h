/** Stuck, or only slow, in words. They are not yet escaped. */
#pragma once

#include "unwinder/snapshot/snapshot.h"
#include "unwinder/support/buffer.h"

/** Adds nothing unless the snapshot is the last of several samples. */
void progress_tell(struct arena *arena, const struct snapshot *snapshot, struct strings *ret);

/** "step at a.py:3 (75%), load at a.py:9 (20%)": the first few, with their share of `looks`. */
void progress_tell_haunts(const struct haunt *haunts, size_t count, unsigned samples,
                          struct buffer *out);
