/** What a snapshot says went wrong, as data. report/sentences.h puts it in words. */
#pragma once

#include "analysis/causes.h"
#include "analysis/fault.h"
#include "analysis/gpu_kernels.h"
#include "analysis/hang.h"

struct findings {
    const struct fault *fault; // NULL if there was none
    const struct clash *clash; // likewise
    struct hang hang;
    struct causes causes;    // of that; none after a crash
    struct gpu_activity gpu; // empty after a crash
};

/** The result points into the snapshot, and into `arena`. */
void findings_make(struct arena *arena, const struct snapshot *snapshot, struct findings *ret);
