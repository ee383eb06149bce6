/**
 * A splice as call-frame information, for a debugger that never calls the module on a core. The
 * file has no symbols, and must come before the one whose rules it overrides.
 */
#pragma once

#include "report/splice.h"

void overlay_write(const struct splice *splice, struct buffer *out);

/**
 * Call-frame information that gives each of these addresses a frame at sp, with no caller. The
 * module does the unwinding, but without this `info frame` looks for a prologue in memory.
 */
void overlay_put_plain_rules(uint64_t start, uint64_t size, struct buffer *frames);
