#pragma once

#include <stddef.h>
#include <stdint.h>

/**
 * A hook is not told the arguments of its command. But while it runs, the debugger has pointers to
 * them on its stack, and so they can be read, and replaced by pointing those at another text. An
 * earlier command's may be there too; no one reads them any more, so replacing them does no harm.
 */

/**
 * The commands on the stack that the worker looks at. Each is the room that it has for other
 * arguments, in digits; its name, or "#" if too little of that is left; a NUL; its arguments; a
 * NUL.
 */
const char *typed_command_find(size_t *size);
/** `number` counts what the last search found, from 0. */
void typed_command_replace(uint64_t number, const char *arguments);
