/** What a snapshot says went wrong. */
#pragma once

#include "analysis/clash.h"
#include "analysis/fault.h"
#include "analysis/hang.h"

struct findings {
    const struct fault *fault; // NULL if there was no signal
    struct clash clash;        // its symbol is NULL if there is none
    const char *headline;      // names the signal; NULL if there was none
    VECTOR(const char *) sentences;
    struct hang hang;
};

/** It reads the target, and the result lives in its arena. */
void findings_make(struct snapshot *snapshot, struct findings *ret);
