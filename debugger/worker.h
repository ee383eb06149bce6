/** The process that answers the debugger's module. */
#pragma once

/** Serve the socket that is the standard input. The process exits when that closes. */
_Noreturn void worker_serve(void);
