/** py-condition: a breakpoint of any kind stops only under a Python function. */
#pragma once

#include "debugger/control/breakpoints/state.h"

/** `argument` is "NUMBER [FUNCTION]". */
struct error *callers_set(struct control *control, struct request *request, char *argument);

/** Breakpoints on one line share a trampoline, so there each must ask whether its own `if` is met.
 * A dprintf of Python values asks too, and the worker then prints them. */
void callers_tell_apart(struct control *control, struct request *request);

/** Learn the functions of the conditions that this worker did not put. */
void callers_adopt(struct control *control, struct request *request);
/** Whether an enabled breakpoint has such a condition. */
bool callers_are_wanted(const struct control *control);

/** Whether the thread is under the function of that filter. An unknown one stops. */
bool callers_match(struct control *control, size_t number);
