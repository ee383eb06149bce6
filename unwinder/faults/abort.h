/** Why abort() was called: a message of glibc's or of Python's, or an exception. */
#pragma once

#include "unwinder/capture/state/state.h"

void abort_read(struct capture *capture, const struct thread *thread, struct abort_evidence *ret);
