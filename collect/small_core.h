/** `--core`: a core of what a debugging session needs, and no more. */
#pragma once

#include "cli/arguments/options.h"
#include "unwinder/snapshot/snapshot.h"

/** Whether cores could be written by that name. */
struct error *small_core_check(const char *pattern);

/**
 * Write the pages that the target has kept, and the snapshot, which stands in for the files where
 * those are missing. On success, a line for stderr goes to `messages`.
 */
struct error *small_core_write(struct target *target, const struct snapshot *snapshot,
                               const struct options *options, struct buffer *messages);

/**
 * If the target is a small core whose executable or libraries are not all at hand, append the
 * process that it has saved, as JSON, with a warning that names them.
 */
bool small_core_read_report(struct target *target, const struct options *options,
                            struct buffer *ret);
