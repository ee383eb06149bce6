/** Calls that the dynamic linker bound to another library than the one that the caller links. */
#pragma once

#include "unwinder/snapshot.h"

struct clash {
    const char *symbol;
    const char *caller, *linked, *bound; // paths
};

/** Find the innermost such call on the thread's stack. Deliberate interposition does not count. */
bool clash_find(struct snapshot *snapshot, const struct thread *thread, struct clash *ret);
