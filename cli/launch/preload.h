#pragma once

#include "unwinder/support/error.h"
#include "unwinder/support/text.h"

/** Put the guard in this process's environment. `placement` followed `--guard=`, or is "". */
struct error *preload_guard(const char *placement);
/** Instead, `*ret` becomes the commands that make a debugger start its programs so. */
struct error *preload_commands(struct arena *arena, const char *placement, struct strings *ret);
