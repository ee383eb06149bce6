/** `--redact`: hides secrets by their names, and then wherever else they are repeated. */
#pragma once

#include "unwinder/capture/snapshot.h"
#include "unwinder/support/buffer.h"

/** A report does not show the `environment`, but may repeat the secrets in it. */
void redact_snapshot(struct snapshot *snapshot, const struct strings *environment);

/** Append a copy of a saved report. Fails unless `json` is one JSON value. */
bool redact_saved_report(const struct buffer *json, struct buffer *out);
