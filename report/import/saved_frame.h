#pragma once

#include "report/import/saved_values.h"
#include "unwinder/snapshot/stack.h"

/** An item of a report's `frames`. Its `code` is the same for frames that are at one place. */
struct frame saved_frame_read(const struct saved_values *values, const json_t *object);
