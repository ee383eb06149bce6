/** Hides secrets by their names and their shapes, and then wherever else they are repeated. */
#pragma once

#include "unwinder/snapshot/snapshot.h"
#include "unwinder/support/buffer.h"

/** A report shows neither the `environment` nor the `known` secrets, but it may repeat them. */
void redact_snapshot(struct snapshot *snapshot, const struct strings *environment,
                     const struct strings *known);

/** Append a copy of a saved report. It may fail if `json` is not JSON. */
bool redact_saved_report(const struct buffer *json, struct buffer *out);
