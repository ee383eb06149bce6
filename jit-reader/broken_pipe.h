/**
 * The script pipes its requests to a shell. If that ends early, SIGPIPE would kill a debugger that
 * has no Python to ignore the signal.
 */
#pragma once

/** Let the debugger live through SIGPIPE, unless it is its own output that has been closed. */
void broken_pipe_survive(void);
