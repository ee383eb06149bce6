/** Finding the calls and variables that the dynamic linker bound to the wrong library. */
#pragma once

#include "unwinder/capture/state/state.h"

/** Find the innermost such call on the thread's stack. Deliberate interposition does not count. */
bool clash_find(struct capture *capture, const struct thread *thread, struct clash *ret);

/**
 * For a crash in `frame` or in its callers, up to `end`: find a copy of the C++ library whose
 * locale code is running there, with variables that were bound to another copy's.
 */
bool clash_find_in_locale(struct capture *capture, const struct frame *frame,
                          const struct frame *end, struct clash *ret);
