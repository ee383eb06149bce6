/** Findings in words. Every report takes its sentences from here. They are not yet escaped. */
#pragma once

#include "analysis/findings.h"
#include "unwinder/support/buffer.h"

struct sentences {
    const char *headline;     // names the fault; NULL if there was none
    struct strings crash;     // of the fault, and of a symbol clash
    struct strings causes;    // one for each
    struct strings deadlocks; // one for each
    struct strings progress;  // of several samples
    struct strings waits;     // of the others that wait
    /** From this index, `waits` has one for each open cycle, busy loop and set of waiters. */
    size_t first_of_hang;
};

void sentences_make(struct arena *arena, const struct snapshot *snapshot,
                    const struct findings *findings, struct sentences *ret);

/** Append the sentence without its full stop. */
void sentences_tell_clash(const struct clash *clash, struct buffer *out);
