/**
 * Hooks in Python's allocators. Objects are too many for pages. A freed one waits in a ring with
 * its type poisoned, so that its next use faults at an address that names it.
 */
#pragma once

void objects_start(void);
