/**
 * `watch` in a Python frame. A hook cannot take a command's place, so the debugger's own `watch` is
 * given something harmless. A breakpoint on a site then replaces that watchpoint, under its number.
 */
#pragma once

#include "debugger/control/breakpoints/state.h"
#include "debugger/gdb/typed_commands.h"

/** Fails unless one of the commands watches something of Python's. */
bool typed_watch_note(struct control *control, const struct typed_commands *commands,
                      struct request *request);

/** The site that it has made. */
struct site *typed_watch_site(void);
