/** The words above a task's stack. */
#pragma once

#include "unwinder/capture/task.h"

/**
 * The title for `first` and those alike that follow it, `count` in all. If their waits differ, a
 * line for each of the first few comes after it.
 */
void task_tell_title(struct arena *arena, const struct stack *first, size_t count,
                     struct strings *ret);
