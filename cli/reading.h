/** From an open target to its report. */
#pragma once

#include "cli/options.h"

struct reading {
    struct buffer report;   // text, or one process as JSON
    struct buffer messages; // for stderr
};

/** Take the snapshot, and destroy the target. It, or else the path of the GPU dump, may be NULL. */
struct error *reading_make(struct target *target, const char *gpu_dump,
                           const struct options *options, bool colour, struct reading *ret);
void reading_deinit(struct reading *reading);

bool reading_wants_colour(int fd);
