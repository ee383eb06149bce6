/** Cycles and waits, in words. Each function appends a sentence without its full stop. */
#pragma once

#include "analysis/hang.h"
#include "unwinder/support/buffer.h"

void hang_tell_cycle(const struct cycle *cycle, struct buffer *out);
void hang_tell_waiters(const struct waiters *waiters, struct buffer *out);
void hang_tell_busy_loop(const struct busy_loop *loop, struct buffer *out);
/** Appends nothing if every wait has its sentence. */
void hang_tell_untold(const struct hang *hang, struct buffer *out);
