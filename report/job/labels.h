/** Words for a job's processes and frames. They are the target's text, and not yet escaped. */
#pragma once

#include "report/job/job.h"
#include "unwinder/support/buffer.h"

/** Append sorted numbers as "0-3,7". Repeats count once. Returns how many different ones there
 * were. */
size_t labels_ranges(const int *numbers, size_t count, struct buffer *out);

/** "ranks 0-3", "rank 2" or, for processes without ranks, "pid 41". Returns their number. */
size_t labels_members(struct job_group *const *groups, size_t count, struct buffer *out);

/** " on n1, n2", if the hosts are known. */
void labels_hosts(struct job_group *const *groups, size_t count, struct buffer *out);

/** "main at train.py:15" or "read in libc.so.6", with the whole path if `is_long`. */
void labels_site(const struct site *site, bool is_long, struct buffer *out);

/** "thread 43 (reader) of rank 2". A main thread goes by its process. */
void labels_stack(const struct job_stack *stack, struct buffer *out);
/** As labels_members(). */
size_t labels_processes(struct job_process **processes, size_t count, struct buffer *out);
