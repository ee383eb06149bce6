/** `pyframes dump` and `pyframes why`. */
#include <getopt.h>
#include <unistd.h>

#include "cli/arguments/usage.h"
#include "cli/commands.h"
#include "collect/targets.h"
#include "unwinder/target/live/privileges.h"

static int read_targets(int argc, char **argv, bool findings_only)
{
    struct options options = {.findings_only = findings_only};
    int status = options_parse(argc, argv, false, &options);
    if (status >= 0)
        return status;
    if (optind == argc && !selection_searches(&options.selection))
        return usage_error("%s needs a pid or a core file", argv[0]);
    bool names_file = options.paths.exe || options.paths.sysroot;
    for (int i = optind; i < argc; i++)
        names_file |= !selection_is_pid(argv[i]);
    struct selection selection = {0};
    struct error *error = names_file ? privileges_drop() : NULL;
    if (!error)
        error = selection_make(&options.selection, argc - optind, argv + optind, &selection);
    vector_each (target, &selection.targets)
        if (!error && options.duration > 0 && !target->pid)
            error = error_create("--for needs a process, and %s is not a pid", target->name);
    status = error ? usage_error("%s", error->message)
                   : targets_report(&options, &selection, STDOUT_FILENO);
    error_destroy(error);
    arena_deinit(&selection.arena);
    return status;
}

int dump_main(int argc, char **argv)
{
    return read_targets(argc, argv, false);
}

int why_main(int argc, char **argv)
{
    return read_targets(argc, argv, true);
}
