/**
 * Lines that the debugger prints because of us, and that would only mislead: a front end would be
 * told of our own breakpoints, and a user that the debugger has lost track of one.
 */
#pragma once

/** Keep them off the standard output, the standard error and any `new-ui` terminal. */
void output_filter_start(void);
