/** A report on all the processes of `run`, which then run on. */
#pragma once

#include <sys/types.h>

#include "cli/arguments/options.h"

struct tree_report {
    pid_t command;
    const struct options *options;
    /** Let a thread go on, if only this report has stopped it. */
    void (*resume)(int tid, void *context);
    void *context;
};

/**
 * For the tracer. It returns once the processes have been read, with the pid of a child that
 * finishes the report, or -1. If the job `may_end` next, it also waits for that, though not for
 * long. Stops that it has not resumed are left for the tracer's loop.
 */
pid_t tree_report_start(const struct tree_report *report, const char *reason, bool may_end);
