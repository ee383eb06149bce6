/**
 * MI's -break-insert and -exec-continue run no hook, so a Python breakpoint from an IDE would never
 * be armed. The debugger reads each command with fgetc(), and the module takes that function's
 * place in the debugger's own table of imports. All input passes unchanged, except that:
 * - a -break-insert that names a Python file may stay pending, as with -f;
 * - from then on, -exec-continue and -exec-return go through the script.
 */
#pragma once

#include <stdbool.h>

/** `needs_hooks` starts the second of those at once. Fails if the
 * debugger has no such import, or it cannot be written. */
bool mi_input_follow(bool needs_hooks);
