/** What the guard has checked, in all the processes of a command. */
#pragma once

#include <sys/types.h>

/** Tell the command, which is yet to start, where its tracer will keep the counts. */
void guard_tally_announce(pid_t tracer);
/** The two below are for the tracer. */
void guard_tally_start(void);
void guard_tally_tell(void);
