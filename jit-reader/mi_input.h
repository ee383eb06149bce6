/**
 * MI's -break-insert and -exec-continue run no hook, so a Python breakpoint from an IDE would never
 * be armed. The debugger reads each command with fgetc(), and the module takes that function's
 * place in the debugger's own table of imports. All input passes unchanged, except that:
 * - a command with an expression or a condition gets a hook, which may replace it;
 * - a -break-insert that names a Python file may stay pending, as with -f;
 * - from then on, -exec-continue and -exec-return go through the script, and a list of breakpoints
 *   gets a hook.
 */
#pragma once

#include <stdbool.h>

/** `needs_hooks` starts the last of those at once. Fails if the
 * debugger has no such import, or it cannot be written. */
bool mi_input_follow(bool needs_hooks);
/** Whether the front end has ever made a variable object that follows the selected frame. */
bool mi_input_has_floating_object(void);
/** While the hook of an MI command runs, that command's line; else NULL. */
const char *mi_input_held(void);
void mi_input_replace(const char *line);
