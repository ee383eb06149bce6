/**
 * What a small core says of its process that the usual notes cannot: the mappings that it leaves
 * out, and what only /proc knew. It is a list of 8-byte numbers and of texts that end in a NUL. A
 * later release may add to its end.
 */
#pragma once

#include "unwinder/target/target.h"

void core_description_write(struct target *target, struct buffer *out);
/** The threads' own notes must have been read. Unless it is damaged, the core then `is_small`. */
void core_description_read(struct target *target, struct cursor note);
