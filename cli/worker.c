/** `pyframes worker`: started by the module, with its socket as stdin. */
#include <sys/stat.h>
#include <unistd.h>

#include "cli/commands.h"
#include "debugger/worker.h"

int worker_main(int argc, char **argv)
{
    (void)argv;
    struct stat status;
    if (argc != 1 || fstat(STDIN_FILENO, &status) != 0 || !S_ISSOCK(status.st_mode))
        return usage_error("the worker is started by the debugger module, not by hand");
    worker_serve();
}
