/** `pyframes dump` and `pyframes why`. */
#include <getopt.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/arguments/usage.h"
#include "cli/commands.h"
#include "collect/small_core.h"
#include "collect/targets.h"
#include "unwinder/target/live/privileges.h"

static struct error *check_core(const struct options *options, const struct selection *selection)
{
    struct stat written, read;
    vector_each (target, &selection->targets) {
        if (target->is_report || target->gpu_dump == target->name)
            return error_create("--core needs a process or its core, and %s is %s", target->name,
                                target->is_report ? "a report" : "a GPU dump");
        if (!target->pid && stat(options->core, &written) == 0 && stat(target->name, &read) == 0 &&
            written.st_dev == read.st_dev && written.st_ino == read.st_ino)
            return error_create("--core %s would replace the core that it is made from",
                                options->core);
    }
    return small_core_check(options->core);
}

static int read_targets(int argc, char **argv, bool findings_only)
{
    struct options options = {.findings_only = findings_only, .core_naming = NAMING_REPLACING};
    int status = options_parse(argc, argv, false, &options);
    if (status >= 0)
        return status;
    if (optind == argc && !selection_searches(&options.selection))
        return usage_error("%s needs a pid, a core file or a report", argv[0]);
    bool names_file = options.core || options.paths.exe || options.paths.sysroot;
    for (int i = optind; i < argc; i++)
        names_file |= !selection_is_pid(argv[i]);
    struct selection selection = {0};
    struct error *error = names_file ? privileges_drop() : NULL;
    if (!error)
        error = selection_make(&options.selection, argc - optind, argv + optind, &selection);
    vector_each (target, &selection.targets)
        if (!error && options.duration > 0 && !target->pid)
            error = error_create("--for needs a process, and %s is not a pid", target->name);
    if (!error && options.core && (error = check_core(&options, &selection))) {
        error_report(error);
        arena_deinit(&selection.arena);
        return EXIT_FAILURE;
    }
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
