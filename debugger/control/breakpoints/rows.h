/** Giving each site an address in the debugger's symbols, and finding the breakpoints there. */
#pragma once

#include "debugger/control/breakpoints/state.h"

/** Make the reply load what the debugger lacks. Returns whether its breakpoints will change. */
bool rows_update(struct control *control, struct request *request);

/** Make the reply unload them all, so that Python breakpoints are pending. */
void rows_unload(struct control *control, struct request *request);

/** Give each site the numbers of its breakpoints in the listing. */
void rows_match_breakpoints(struct control *control);

/**
 * Take their rows from the lines that Numba has compiled. From
 * gdb 13, a stop at a breakpoint with two locations brings a warning after each command.
 */
void rows_leave_to_native(struct control *control, struct request *request);

/** Make the reply load a file of ours that lasts until rows_unload(). */
void rows_load(struct control *control, struct request *request, uint64_t name,
               const struct buffer *file);
/** Unload one sooner. `name` is what it was given; 0 for none. */
void rows_unload_file(struct control *control, struct request *request, uint64_t name);

/** An address that no process has, and that no other symbol has. */
uint64_t rows_virtual_address(struct control *control);

/** The processor that such files are for. */
const struct arch *rows_arch(const struct control *control);
