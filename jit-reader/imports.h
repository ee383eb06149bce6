#pragma once

#include <stdbool.h>

/** Make the debugger's own program call `replacement` for a function of the C library. */
bool imports_replace(const char *name, void (*replacement)(void));
