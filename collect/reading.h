/** From an open target to its report. */
#pragma once

#include "collect/selection.h"

struct reading {
    struct buffer report;   // text, or one process as JSON
    struct buffer messages; // for stderr
};

/** Open a process or a core. A process is held from now on. */
struct error *reading_open(const struct selected *target, const struct target_paths *paths,
                           struct target **ret);

/**
 * Take a snapshot, and destroy the target. It, or else the path of the GPU dump, may be NULL.
 * `*ret` is set even if the GPU dump cannot be read, or a small core written.
 */
struct error *reading_take(struct target *target, const char *gpu_dump,
                           const struct options *options, struct snapshot **ret,
                           struct buffer *messages);

/** Name one target of several, where its report would not: in the text of `why`. */
void reading_put_title(const char *name, const struct options *options, struct reading *ret);

/** Append the snapshot's report, in the form that the options ask for. */
void reading_report(const struct snapshot *snapshot, const struct options *options, bool colour,
                    struct reading *ret);

/** The same for an item of a saved report's `processes`, which must be a JSON object. */
void reading_report_saved(const char *text, size_t size, const struct options *options, bool colour,
                          struct reading *ret);

void reading_deinit(struct reading *reading);

bool reading_wants_colour(int fd);
