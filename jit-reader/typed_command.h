/**
 * A hook is not told the arguments of its command, and `break` must find its file and line among
 * the debugger's symbols. But the debugger keeps a pointer to the command on its stack while the
 * hook runs. What this finds is only a hint: an older command may be there too.
 */
#pragma once

#include <stddef.h>

/** The texts that the stack points to and that may name a place in the program, each with its NUL.
 */
const char *typed_command_find(size_t *size);
