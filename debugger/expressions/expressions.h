#pragma once

#include "debugger/gdb/typed_commands.h"
#include "debugger/session/session.h"

/**
 * The debugger would take an expression in a Python frame for C. So a hook has it evaluated here,
 * and the command's text is replaced by the name of a variable that holds the value.
 */
void expressions_route(struct session *session, struct request *request,
                       const struct typed_commands *commands);
/** The frame, of the stop that is shown, that the debugger knows by `pc`; or NULL. */
const struct frame *expressions_frame_at(const struct session *session, uint64_t pc);
