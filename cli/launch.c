#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/gdb_arguments.h"
#include "cli/script_path.h"
#include "unwinder/target/decompress.h"
#include "unwinder/target/files.h"

/** A debugger cannot read a compressed core, so it inherits a plain copy that has no name. */
static struct error *replace_compressed_core(int argc, char **argv)
{
    struct gdb_arguments arguments;
    gdb_arguments_parse(argc, argv, &arguments);
    int original = arguments.core ? files_open_regular(arguments.core) : -1, fd = original;
    if (original < 0)
        return NULL;
    bool damaged = false;
    struct error *error = decompress_core(arguments.core, &fd, &damaged);
    if (fd == original) {
        close(fd);
        return error;
    }
    if (damaged)
        error_report(error_create("warning: the compressed data of %s is damaged or truncated",
                                  arguments.core));
    fcntl(fd, F_SETFD, 0);
    char **argument = &argv[arguments.core_index];
    *argument =
        memory_printf("%.*s/proc/self/fd/%d", (int)(arguments.core - *argument), *argument, fd);
    return NULL;
}

int launch_main(const char *debugger, int argc, char **argv)
{
    // A launcher that named itself would start itself for ever.
    const char *chosen = getenv("PYFRAMES_GDB");
    if (chosen && *chosen && strcmp(basename(chosen), "pyframes-gdb") != 0)
        debugger = chosen;
    AUTO_FREE char *script = NULL;
    struct error *error = script_path_find(&script);
    if (!error)
        error = replace_compressed_core(argc, argv);
    if (!error) {
        // -ix: before the target is loaded, as an attach may already need the module.
        char *ours[] = {(char *)debugger, "-ix", script, "-ex", "pyframes-after-startup"};
        AUTO_FREE char **command = memory_zeroed(sizeof(ours) + argc * sizeof(char *));
        memcpy(command, ours, sizeof(ours));
        memcpy(command + COUNT_OF(ours), argv + 1, (argc - 1) * sizeof(char *));
        execvp(debugger, command);
        error = error_advise(error_create("cannot run %s: %s", debugger, strerror(errno)),
                             "install it, or name its binary in PYFRAMES_GDB; `pyframes dump` "
                             "needs no debugger");
    }
    error_report(error);
    return EXIT_FAILURE;
}
