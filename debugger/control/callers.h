/** py-condition: a breakpoint of any kind stops only under a Python function. */
#pragma once

#include "debugger/control/state.h"

/** `argument` is "NUMBER [FUNCTION]". */
struct error *callers_set(struct control *control, struct request *request, char *argument);

/** Whether an enabled breakpoint has such a condition. */
bool callers_are_wanted(const struct control *control);

/** Whether the thread is under the function of that filter. An unknown one stops. */
bool callers_match(struct control *control, size_t filter);
