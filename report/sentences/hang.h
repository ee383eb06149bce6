/** Cycles and waits, in words. Each function appends a sentence without its full stop. */
#pragma once

#include "analysis/hang.h"
#include "unwinder/support/buffer.h"

void hang_tell_cycle(const struct cycle *cycle, struct buffer *out);
void hang_tell_waiters(const struct waiters *waiters, struct buffer *out);
