/** When `run` reports on a command that has not crashed: at a time, on silence, or on a signal. */
#pragma once

#include <signal.h>

#include "supervise/silence.h"
#include "supervise/tree_report.h"

/**
 * A batch system sends its signal to each process in turn, and launchers pass it on as they shut
 * down. One report serves them all.
 */
struct volley {
    int64_t end;
    struct arena arena;
    struct address_map receivers;
};

/** Set `report`, and leave the rest zero. */
struct triggers {
    struct tree_report report;
    int64_t due_time; // of --dump-after; 0 once it has passed
    struct silence silence;
    pid_t writer; // of the latest report; 0 once that has ended
    struct volley volleys[NSIG];
};

/** Call before the command runs. */
void triggers_start(struct triggers *triggers);

/** Report, if a time has come. */
void triggers_check(struct triggers *triggers);

/** Wait until SIGCHLD, which must be blocked, until there may be something to check, or until
 * `end`. */
void triggers_wait(struct triggers *triggers, int64_t end);

/**
 * Thread `tid` is about to take a signal: report, if that calls for it. Returns whether the signal
 * did no more than ask for a report, and so must not be let kill the process.
 */
bool triggers_note_signal(struct triggers *triggers, int tid, const siginfo_t *info);

/** A child or a tracee has been waited for. */
void triggers_note_exit(struct triggers *triggers, pid_t pid);

void triggers_deinit(struct triggers *triggers);
