/** Which of a job's ranks move, and which holds the others up. The text is not yet escaped. */
#pragma once

#include <jansson.h>

#include "report/job/job.h"

/** Take a report's `progress`, which may be NULL. */
void job_progress_read(struct job *job, const json_t *progress, struct job_process *process);

/**
 * After job_find_ranks(). Adds no line unless several ranks were read with --for. What the lines
 * leave out is added to each process's `waits`.
 */
void job_progress_tell(struct job *job, struct strings *lines);

/** The sentence which says that the process is stuck or polling; NULL if it is neither. */
const char *job_progress_standstill(const struct job_process *process);
