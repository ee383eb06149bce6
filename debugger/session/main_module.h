/**
 * What the debugged program's `__main__` is called, at a time when the debugger has said nothing of
 * its target: `read` gets an object and no more.
 */
#pragma once

#include <stdint.h>

/** For the process or core that has code at `address`. NULL if unknown, as for a remote one. */
const char *main_module_name(uint64_t address);
