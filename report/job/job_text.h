/** A job as text for people. */
#pragma once

#include "report/job/job_findings.h"

/** Append them escaped, each on a line. */
void job_text_lines(const struct strings *lines, bool is_first_bold, struct buffer *out);

/** With `is_brief`, the findings without the stacks. */
void job_text(struct job *job, const struct job_findings *findings, bool is_brief, bool colour,
              struct buffer *out);

/** The processes' warnings, each once. */
void job_text_warnings(struct job *job, struct buffer *out);
