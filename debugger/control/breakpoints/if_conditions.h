/** The debugger's own `if` and `condition` on a Python line, which stand_ins.h lets it take. */
#pragma once

#include "debugger/control/breakpoints/state.h"

/**
 * gdb disables a pending breakpoint that is given a condition, which is how its debug adapter sets
 * them all. Make the reply enable each of those once, when it has got a Python line.
 */
void if_conditions_revive(struct control *control, struct request *request);

/** For a Python condition that the debugger could not take as it is: py("CONDITION"). Else NULL. */
const char *if_conditions_quote(struct arena *arena, const char *text);
/** Note those of the listing that name Python variables. */
void if_conditions_read(struct control *control, struct arena *scratch);

/** Whether breakpoint `number` has such a condition. */
bool if_conditions_has(const struct control *control, int number);

/** Whether a frame meets it, or it has none. One that cannot be tested is met, with an error. */
struct error *if_conditions_test(struct control *control, int number,
                                 const struct python_frame *frame, bool *ret);
