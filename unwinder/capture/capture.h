/** Taking a snapshot. */
#pragma once

#include "unwinder/capture/snapshot.h"

/** Read the target, release it, and then look up symbols. What is missing becomes a warning. */
struct snapshot *snapshot_take(struct target *target, const struct snapshot_options *options);
/** Destroy the snapshot and its target. */
void snapshot_destroy(struct snapshot *snapshot);
