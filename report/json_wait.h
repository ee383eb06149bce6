/** One wait as JSON. */
#pragma once

#include "unwinder/snapshot/snapshot.h"
#include "unwinder/support/buffer.h"

/** Write the key `waits_for`. */
void json_wait_put(struct buffer *out, const struct wait_record *wait);
