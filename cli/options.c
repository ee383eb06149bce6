#include "cli/options.h"

#include <getopt.h>
#include <sys/stat.h>

#include "cli/commands.h"

int options_parse(int argc, char **argv, bool stops_at_operand, struct options *ret)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'},      {"locals", no_argument, NULL, 'l'},
        {"full", no_argument, NULL, 'f'},      {"python-only", no_argument, NULL, 'p'},
        {"exe", required_argument, NULL, 'e'}, {"sysroot", required_argument, NULL, 's'},
        {"help", no_argument, NULL, 'h'},      {0},
    };

    for (int option; (option = getopt_long(argc, argv, stops_at_operand ? "+:h" : ":h", options,
                                           NULL)) != -1;) {
        switch (option) {
        case 'j':
            ret->json = true;
            break;
        case 'l':
            ret->locals = true;
            break;
        case 'f':
            ret->view.full = true;
            break;
        case 'p':
            ret->view.python_only = true;
            break;
        case 'e':
            ret->paths.exe = optarg;
            break;
        case 's':
            ret->paths.sysroot = optarg;
            break;
        case 'h':
            return usage_help();
        default:
            return usage_bad_option(option, argv);
        }
    }
    struct stat status;
    if (ret->paths.sysroot && (stat(ret->paths.sysroot, &status) != 0 || !S_ISDIR(status.st_mode)))
        return usage_error("--sysroot %s is not a folder", ret->paths.sysroot);
    return -1;
}
