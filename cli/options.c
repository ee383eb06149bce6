#include "cli/options.h"

#include <getopt.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/commands.h"

static bool parse_format(const char *name, struct options *ret)
{
    static const char *const names[] = {[FORMAT_TEXT] = "text",
                                        [FORMAT_JSON] = "json",
                                        [FORMAT_DOT] = "dot",
                                        [FORMAT_FOLDED] = "folded"};
    for (size_t format = 0; format < COUNT_OF(names); format++) {
        if (strcmp(name, names[format]) == 0) {
            ret->format = format;
            ret->group |= format == FORMAT_DOT || format == FORMAT_FOLDED;
            return true;
        }
    }
    return false;
}

static bool parse_timeout(const char *text, double *ret)
{
    char *end;
    *ret = strtod(text, &end);
    return !*end && *ret > 0 && *ret <= INT_MAX;
}

int options_parse(int argc, char **argv, bool stops_at_operand, struct options *ret)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'},          {"locals", no_argument, NULL, 'l'},
        {"redact", no_argument, NULL, 'r'},        {"full", no_argument, NULL, 'f'},
        {"python-only", no_argument, NULL, 'p'},   {"exe", required_argument, NULL, 'e'},
        {"sysroot", required_argument, NULL, 's'}, {"children", no_argument, NULL, 'c'},
        {"group", no_argument, NULL, 'g'},         {"format", required_argument, NULL, 'F'},
        {"timeout", required_argument, NULL, 't'}, {"job", required_argument, NULL, 'J'},
        {"match", required_argument, NULL, 'm'},   {"env", required_argument, NULL, 'E'},
        {"help", no_argument, NULL, 'h'},          {0},
    };

    for (int option; (option = getopt_long(argc, argv, stops_at_operand ? "+:h" : ":h", options,
                                           NULL)) != -1;) {
        switch (option) {
        case 'j':
            ret->format = FORMAT_JSON;
            break;
        case 'c':
            ret->selection.children = true;
            break;
        case 'g':
            ret->group = true;
            break;
        case 'F':
            if (!parse_format(optarg, ret))
                return usage_error("--format is text, json, dot or folded, not %s", optarg);
            break;
        case 't':
            if (!parse_timeout(optarg, &ret->timeout))
                return usage_error("--timeout takes a number of seconds, not %s", optarg);
            break;
        case 'J':
            ret->selection.job = optarg;
            break;
        case 'm':
            ret->selection.match = optarg;
            break;
        case 'E':
            ret->selection.setting = optarg;
            break;
        case 'l':
            ret->locals = true;
            break;
        case 'r':
            ret->redact = true;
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
