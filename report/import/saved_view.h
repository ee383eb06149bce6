#pragma once

#include "report/view.h"
#include "unwinder/support/buffer.h"

/** Append a saved process's JSON, less what a live one would not have with these options. */
void saved_view_put(const char *text, size_t size, const struct view *view, bool with_locals,
                    bool with_tasks, struct buffer *out);
