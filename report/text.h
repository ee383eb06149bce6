/** A snapshot as text for people. */
#pragma once

#include "report/sentences/sentences.h"
#include "report/view.h"
#include "unwinder/support/buffer.h"

void report_text(const struct snapshot *snapshot, const struct sentences *sentences,
                 const struct view *view, bool colour, struct buffer *out);
/** The findings alone, as `why` prints them. */
void report_findings(const struct snapshot *snapshot, const struct sentences *sentences,
                     bool colour, struct buffer *out);
/** The tasks alone, without their variables. Each stack follows an empty line. */
void report_tasks(const struct snapshot *snapshot, struct buffer *out);
