/** `pyframes merge`. */

#include <getopt.h>
#include <sys/param.h>
#include <unistd.h>

#include "cli/arguments/usage.h"
#include "cli/commands.h"
#include "collect/saved_files.h"
#include "collect/selection.h"

int merge_main(int argc, char **argv)
{
    struct options options = {.group = true, .is_merge = true};
    int status = options_parse(argc, argv, false, &options);
    if (status >= 0)
        return status;
    if (options.locals || options.view.full || options.view.python_only || options.paths.exe ||
        options.paths.sysroot || options.timeout > 0 || options.selection.children ||
        selection_searches(&options.selection))
        return usage_error(
            "merge takes only --json, --format and --no-redact: give the other options to dump");
    if (optind == argc && isatty(STDIN_FILENO))
        return usage_error("merge needs files, or reports on its standard input");
    struct output output = {.options = &options, .fd = STDOUT_FILENO};
    struct selection selection = {0};
    for (int i = optind; i < MAX(argc, optind + 1); i++)
        selection_add_files(&selection, i < argc ? argv[i] : "-");
    status = EXIT_SUCCESS;
    vector_each (file, &selection.targets) {
        if (file->is_found && !file->is_report)
            continue;
        struct error *error = saved_files_read(&output, file->name);
        if (error) {
            error_report(error);
            status = EXIT_FAILURE;
        }
    }
    arena_deinit(&selection.arena);
    bool has_processes = output.job.processes.count;
    if (!has_processes)
        error_report(error_create("there is no process to merge"));
    return output_finish(&output) && has_processes ? status : EXIT_FAILURE;
}
