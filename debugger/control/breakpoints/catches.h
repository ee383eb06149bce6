/**
 * Exceptions, for py-catch and for steps. Both watchers share three internal breakpoints: where an
 * exception comes to a frame, where Python prints one, and where asyncio looks at one.
 */
#pragma once

#include "debugger/control/breakpoints/state.h"

/** Where an internal breakpoint is to ask `question`, or 0. */
uint64_t catches_place(struct control *control, enum question question);

void catches_answer(struct control *control, enum question question);
/** The process has gone. */
void catches_forget(void);
