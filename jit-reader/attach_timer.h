/**
 * Frees cuda-gdb 13.1 and 13.2 from attaching to a process without CUDA. They wait in their event
 * loop for a driver that is not there, and give up only at the first event after five seconds.
 * Input in that time aborts them, and its end makes them quit.
 */
#pragma once

#include <stdbool.h>

/** Call once the wait has begun. With `hold_stdin`, the debugger sees no input until it is over. */
void attach_timer_start(bool hold_stdin);
