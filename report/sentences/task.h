/** Tasks in words. */
#pragma once

#include "unwinder/snapshot/task.h"
#include "unwinder/support/buffer.h"

/**
 * The title for `first` and those alike that follow it, `count` in all. If their waits differ, a
 * line for each of the first few comes after it.
 */
void task_tell_title(struct arena *arena, const struct stack *first, size_t count,
                     struct strings *ret);

/** For `why`: where those alike are, when what they wait for is unknown. `first` is the first of
 * them. */
void task_tell_unexplained(const struct stack *first, struct buffer *out);
