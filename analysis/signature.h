/** What crashes with one cause have in common. */
#pragma once

#include "unwinder/snapshot/snapshot.h"

/**
 * `what` went wrong, and where: "null-dereference in parse, from load at app.py:7". It has no id,
 * address or folder, and nothing that needs debug information. `stack` may be NULL, and so may
 * `first`, the frame that was interrupted.
 */
const char *signature_make(struct arena *arena, const char *what, const struct stack *stack,
                           const struct frame *first);
