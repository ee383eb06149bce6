/** What a process's waits add up to, as JSON. */
#pragma once

#include "report/sentences/sentences.h"
#include "unwinder/support/buffer.h"

/** Append the process's `stopped`, `launcher`, `deadlocks`, `waits` and `stillness`. */
void json_hang_put(struct buffer *out, const struct snapshot *snapshot,
                   const struct findings *findings, const struct sentences *sentences);
