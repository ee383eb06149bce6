/** Where a job's processes are, and what tells them apart. The text is not yet escaped. */
#pragma once

#include "report/job/job.h"
#include "unwinder/support/buffer.h"

/** "ranks 0-1 wait in all_reduce at train.py:9; rank 2 is in wait_for_data at train.py:12". */
void headline_tell(const struct job *job, struct buffer *out);

/** " in load at train.py:12": the user's own innermost frame. Nothing if there are no frames. */
void headline_tell_place(const struct job_group *group, struct buffer *out);

/** Whether a server has called the user's code in those threads. */
bool headline_is_in_request(const struct job_group *group);
