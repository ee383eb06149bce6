#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/arguments/usage.h"
#include "cli/commands.h"
#include "cli/launch/launch.h"
#include "unwinder/support/text.h"
#include "unwinder/target/live/privileges.h"

/** Otherwise a file that we open could become one of them. Writing to these still fails. */
static void reserve_standard_descriptors(void)
{
    int fd;
    while ((fd = open("/dev/null", O_RDONLY | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
        continue;
    memory_close_fd(&fd);
}

int main(int argc, char **argv)
{
    reserve_standard_descriptors();
    bool is_launcher = argc > 0 && strcmp(text_basename(argv[0]), "pyframes-gdb") == 0;
    struct error *error = !is_launcher && argc > 1 && text_matches_any(argv[1], "dump why")
                              ? NULL
                              : privileges_drop();
    if (error) {
        error_report(error);
        return EXIT_FAILURE;
    }
    if (is_launcher)
        return launch_main("gdb", argc, argv);
    if (argc < 2)
        return usage_error("no command given");
    const char *command = argv[1];
    if (strcmp(command, "dump") == 0)
        return dump_main(argc - 1, argv + 1);
    if (strcmp(command, "why") == 0)
        return why_main(argc - 1, argv + 1);
    if (strcmp(command, "merge") == 0)
        return merge_main(argc - 1, argv + 1);
    if (strcmp(command, "doctor") == 0)
        return doctor_main(argc - 1, argv + 1);
    if (strcmp(command, "run") == 0)
        return run_main(argc - 1, argv + 1);
    if (text_matches_any(command, "gdb cuda-gdb"))
        return launch_main(command, argc - 1, argv + 1);
    if (strcmp(command, "setup") == 0)
        return setup_main(argc - 1, argv + 1);
    if (strcmp(command, "worker") == 0)
        return worker_main(argc - 1, argv + 1);
    if (text_matches_any(command, "--help -h help"))
        return usage_help();
    if (strcmp(command, "--version") == 0)
        return puts(PACKAGE_STRING) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
    return usage_error("unknown command %s", command);
}
