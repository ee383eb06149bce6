/** Telling of a process that SIGKILL has ended, and whether that was for want of memory. */
#pragma once

#include <sys/types.h>

#include "cli/arguments/options.h"

struct killed {
    char *counter;       // the cgroup's file that counts out-of-memory kills; NULL if there is none
    long at_start, told; // that count: as the command began, and at the last message
};

void killed_start(struct killed *killed);

/**
 * For a thread that SIGKILL has ended, before it is waited for. Jobs often kill their own workers,
 * so of any process but the command it tells only if the count has risen.
 */
void killed_tell(struct killed *killed, const struct options *options, pid_t tid, bool is_command);

void killed_deinit(struct killed *killed);
