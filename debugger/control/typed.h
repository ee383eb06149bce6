/** The Python line that a `break`, a `condition` or a `jump` which is about to run may name. */
#pragma once

#include "debugger/control/breakpoints/state.h"
#include "debugger/gdb/typed_commands.h"

/** Mark the sites that the commands name, and quote their conditions. Returns whether any may. */
bool typed_note(struct control *control, const struct typed_commands *commands);

/** The same for a line number alone, which means the file of the selected frame, and for a
 * breakpoint's number. */
void typed_resolve(struct control *control, struct request *request);

/** The "until", "advance" or "line" among the last commands, if it has a location; else NULL. */
const struct typed_command *typed_destination(const char *name);
/** The location of the request's command, or else the selected line; NULL if not a Python line. */
struct site *typed_destination_site(struct control *control, struct request *request);

void typed_forget(struct control *control);
/** Have the script refuse a `jump` if one of the last commands was a jump to Python code. */
void typed_handle_jump(struct session *session, struct request *request);
/** Likewise for a bare `until` in a function that has no line and no ELF symbol, which would hang
 * or abort the debugger. */
void typed_handle_until(struct session *session, struct request *request);
