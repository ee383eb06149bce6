/** The py-* commands, while cuda-gdb's focus is on one of a GPU's threads. */
#pragma once

#include "debugger/gdb/request.h"
#include "unwinder/capture/state/state.h"

/** Append the answer. Fails, and does nothing, if the focus is on the host. */
bool gpu_focus_answer(struct capture *capture, struct request *request, struct buffer *out);
