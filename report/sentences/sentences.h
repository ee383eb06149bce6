/** Findings in words. Every report takes its sentences from here. They are not yet escaped. */
#pragma once

#include "analysis/findings.h"

struct sentences {
    const char *headline;     // names the fault; NULL if there was none
    struct strings crash;     // of the fault, and of a symbol clash
    struct strings deadlocks; // one for each
    struct strings waits;     // of the others that wait
};

void sentences_make(struct arena *arena, const struct findings *findings, struct sentences *ret);
