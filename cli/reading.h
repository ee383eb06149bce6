/** From an open target to its report. */
#pragma once

#include "cli/options.h"

struct reading {
    struct buffer report;   // text, or one process as JSON
    struct buffer messages; // for stderr
};

/** Take the snapshot, and destroy the target. */
void reading_make(struct target *target, const struct options *options, bool colour,
                  struct reading *ret);
void reading_deinit(struct reading *reading);

bool reading_wants_colour(int fd);
