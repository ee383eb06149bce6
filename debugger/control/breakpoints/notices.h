/** Telling the user what has become of a Python breakpoint. Each thing is said once. */
#pragma once

#include "debugger/control/breakpoints/state.h"

/** `request` is NULL while the target runs: the text then goes past the debugger to its output. */
void notices_say(const struct control *control, struct request *request, const char *format, ...)
    PRINTF_LIKE(3);

/** The line that notices_say() would print. */
char *notices_format(const char *format, ...) PRINTF_LIKE(1);

void notices_update(struct control *control, struct request *request);

/** It has been chosen with no leave given. */
void notices_tell_of_monitor(const struct control *control, struct request *request);

/** A child process is about to start. */
void notices_tell_of_child(const struct control *control);
bool notices_await_child(const struct control *control);

/** The program has ended. */
void notices_name_unbound(struct control *control, struct request *request);
/** Put text on the debugger's console at once, while the target runs. */
void notices_print(const struct control *control, const char *line);
