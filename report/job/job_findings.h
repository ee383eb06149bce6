/** What a job's processes add up to, in words. They are not yet escaped. */
#pragma once

#include "report/job/chains.h"
#include "unwinder/support/buffer.h"

struct job_findings {
    const char *headline; // NULL if there is none
    struct strings causes;
    const char *crash;   // the sentence that heads the crashes; likewise
    const char *finding; // that, a process's cause, or else the headline
    VECTOR(struct chain) deadlocks;
    VECTOR(struct chain) chains; // and cycles that are not known to be deadlocks
    struct strings progress;     // of the ranks, with --for
    /** The lines of text: those that go before the processes' own reports, and those after. */
    struct strings lead, rest;
};

/**
 * Finish the job, to which nothing can then be added. With `has_own_reports`, each process that was
 * asked for is printed by itself too, so its own findings are left out.
 */
void job_findings_make(struct job *job, bool has_own_reports, struct job_findings *ret);
