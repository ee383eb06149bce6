#pragma once

#include "debugger/control/breakpoints/state.h"

/**
 * The functions of the interpreter by which a code object comes to be run: as a module, in a
 * function that is made by hand, or as a function's new code. Each has a question, and others give
 * 0.
 */

uint64_t new_code_place(struct inferior *inferior, enum question question);
/** The code that the thread, which is at that place, has brought. */
uint64_t new_code_argument(struct inferior *inferior, enum question question);
/** Whether the question shows that a child is about to run the program's code. */
bool new_code_starts_child(struct inferior *inferior, enum question question);
