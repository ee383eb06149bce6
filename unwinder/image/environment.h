/**
 * A process's environment. /proc/PID/environ and a core's stack have only the memory that it was in
 * at the start, which setenv() leaves behind and setproctitle overwrites.
 */
#pragma once

#include "unwinder/image/modules.h"

/**
 * Fill in the target's `environment` from the C library's `environ`, or else with the first one.
 * Fails if neither can be read.
 */
bool environment_read(struct modules *modules);

/** The same for a process that is left running. The caller destroys `*ret`, which is always set. */
bool environment_read_process(int pid, struct target **ret);

/** What the dynamic loader saw of a variable: the first value, unless that has been overwritten. */
const char *environment_at_start(const struct target *target, const char *name);
