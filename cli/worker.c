/** `pyframes worker`: started by the module, with its socket as stdin. */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/arguments/usage.h"
#include "cli/commands.h"
#include "debugger/worker/restart.h"
#include "debugger/worker/worker.h"

int worker_main(int argc, char **argv)
{
    bool is_resuming = argc == 2 && strcmp(argv[1], RESTART_ARGUMENT) == 0;
    struct stat status;
    if (argc != 1 + is_resuming || fstat(STDIN_FILENO, &status) != 0 || !S_ISSOCK(status.st_mode))
        return usage_error("the worker is started by the debugger module, not by hand");
    worker_serve(is_resuming);
}
