/**
 * A splice as call-frame information, for a debugger that never calls the module on a core. The
 * file has no symbols, and must come before the one whose rules it overrides.
 */
#pragma once

#include "debugger/frames/splice/splice.h"

void overlay_write(const struct arch *arch, const struct splice *splice, struct buffer *out);
