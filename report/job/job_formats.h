/** A job for other programs. */
#pragma once

#include "report/job/job_findings.h"
#include "unwinder/support/buffer.h"

/** Append the keys that follow `processes` in the document. */
void job_formats_json(const struct job *job, const struct job_findings *findings,
                      struct buffer *out);
/** Append the keys for the waits that go from one process to another, if there are any. */
void job_formats_chains(const struct job_findings *findings, struct buffer *out);

/** The call tree, for Graphviz. */
void job_formats_dot(struct job *job, struct buffer *out);

/** A line for each group of threads, for flame graph tools. */
void job_formats_folded(const struct job *job, struct buffer *out);
