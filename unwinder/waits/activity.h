/** Whether a thread waits for the GIL, or is collecting garbage. */
#pragma once

#include "unwinder/capture/state/state.h"

/** On entry, `thread->stack.is_collecting` says whether any thread of its interpreter may be. */
void activity_find(struct capture *capture, struct thread *thread);

/** Whether the address is in the record of the thread's GIL, whose place is known from 3.7. */
bool activity_is_in_gil(const struct cpython *py, const struct thread *thread, uint64_t address);
