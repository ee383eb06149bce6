/** The process that answers the debugger's module. */
#pragma once

#include <stdbool.h>

/** Serve the socket that is the standard input. The process exits when that closes. */
_Noreturn void worker_serve(bool is_resuming);
