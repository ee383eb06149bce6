#pragma once

#include <stdbool.h>
#include <stdio.h>

/**
 * MI's commands have no hooks. So the module gives the debugger a command of its own first, and
 * keeps the answer to that from the front end.
 */

#define MI_HOOK_TOKEN "80008000"

/**
 * The debugger is about to run a command with that token, as if it came from `input`. Once it has,
 * it will read from `input` again, although nothing has come. Fails if that cannot be arranged.
 */
bool mi_hook_begin(FILE *input);
/** Call this at that reading. */
void mi_hook_end(void);
