/** What the ranks' Flight Recorders say when they are put side by side. */
#pragma once

#include "report/job/job.h"

/** Sentences, in the job's arena. Each may be NULL. */
struct call_history {
    const char *mismatch; // ranks have made different calls under one number
    const char *lag;      // else: some have yet to make a call that others wait in
};

struct call_history call_history_compare(struct job *job);
