/** Telling the user what has become of a Python breakpoint. Each thing is said once. */
#pragma once

#include "debugger/control/breakpoints/state.h"

/** `request` is NULL while the target runs: the text then goes past the debugger to its output. */
void notices_say(const struct control *control, struct request *request, const char *format, ...)
    PRINTF_LIKE(3);

void notices_update(struct control *control, struct request *request);

/** The program has ended. */
void notices_name_unbound(struct control *control, struct request *request);
/** Put text on the debugger's console at once, while the target runs. */
void notices_print(const struct control *control, const char *line);
