/** A job as text for people. */
#pragma once

#include "report/job/job.h"
#include "unwinder/support/buffer.h"

/** "ranks 0-1 wait in all_reduce at train.py:9; rank 2 is in wait_for_data at train.py:12". */
void job_text_finding(const struct job *job, struct buffer *out);

/** With `is_brief`, the findings without the stacks. */
void job_text(struct job *job, bool is_brief, bool colour, struct buffer *out);

/** The processes' warnings, each once. */
void job_text_warnings(struct job *job, struct buffer *out);
