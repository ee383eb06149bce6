/**
 * A thread that faults again and again is nearly always stopped at the fault, whatever it does in
 * between: once it is traced, the signal stops it. So only following it shows how it gets there.
 */
#pragma once

#include <stdbool.h>

/** Whether the handler of signal `number` returns, and the thread then takes that signal again. */
bool refault_follows_return(int tid, int number);
