/**
 * Hooks in Python's allocators. Objects are too many for pages. A freed one waits in a ring with
 * its type poisoned, so that its next use faults at an address that names it.
 */
#pragma once

#include <stdbool.h>

void objects_start(void);

/** Whether tracemalloc or the like watches PyMem_RawMalloc(). */
bool objects_are_traced(void);
