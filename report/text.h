/** A snapshot as text for people. */
#pragma once

#include "report/view.h"

void report_text(const struct snapshot *snapshot, const struct view *view, bool colour,
                 struct buffer *out);
