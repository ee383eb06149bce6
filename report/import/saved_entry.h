#pragma once

#include "report/import/saved_process.h"
#include "report/job/job.h"

/** What a job keeps of a process, but for its crash. The entry itself is in `arena`. */
struct job_entry *saved_entry_make(struct job *job, struct arena *arena,
                                   const struct saved_process *saved);
