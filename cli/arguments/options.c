#include "cli/arguments/options.h"

#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/arguments/signal_names.h"
#include "cli/arguments/usage.h"
#include "unwinder/support/text.h"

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

static bool parse_seconds(const char *text, double *ret)
{
    char *end;
    *ret = strtod(text, &end);
    return !*end && *ret > 0 && *ret <= INT_MAX;
}

static bool parse_signal(const char *text, uint64_t *signals)
{
    int number = signal_names_parse(text);
    *signals |= number ? UINT64_C(1) << (number - 1) : 0;
    return number;
}

bool options_is_placement(const char *text)
{
    int end = 0;
    sscanf(text, "%*[a-z]:%*[0-9]:%*[-0-9]%n", &end);
    return end && !text[end] && text_matches_any(text, "end:* start:*");
}

/** The commands that take an option, or NULL if the command itself decides. */
static const char *commands_of(int option)
{
    switch (option) {
    case 'T':
        return "dump why run";
    case 'G':
    case 'X':
        return "dump why";
    case 'C':
        return "dump run";
    case 'D':
        return "why";
    case 'A':
    case 'S':
    case 'O':
    case 'o':
    case 'U':
        return "run";
    default:
        return NULL;
    }
}

static double *seconds_of(int option, struct options *options)
{
    return option == 't'   ? &options->timeout
           : option == 'D' ? &options->duration
           : option == 'A' ? &options->watch.after
                           : &options->watch.silence;
}

int options_parse(int argc, char **argv, bool stops_at_operand, struct options *ret)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'},
        {"locals", no_argument, NULL, 'l'},
        {"redact", no_argument, NULL, 'r'},
        {"no-redact", no_argument, NULL, 'R'},
        {"full", no_argument, NULL, 'f'},
        {"python-only", no_argument, NULL, 'p'},
        {"exe", required_argument, NULL, 'e'},
        {"sysroot", required_argument, NULL, 's'},
        {"children", no_argument, NULL, 'c'},
        {"group", no_argument, NULL, 'g'},
        {"format", required_argument, NULL, 'F'},
        {"timeout", required_argument, NULL, 't'},
        {"job", required_argument, NULL, 'J'},
        {"match", required_argument, NULL, 'm'},
        {"env", required_argument, NULL, 'E'},
        {"tasks", no_argument, NULL, 'T'},
        {"gpu", no_argument, NULL, 'G'},
        {"force", no_argument, NULL, 'X'},
        {"for", required_argument, NULL, 'D'},
        {"dump-after", required_argument, NULL, 'A'},
        {"dump-on-silence", required_argument, NULL, 'S'},
        {"dump-on", required_argument, NULL, 'O'},
        {"output", required_argument, NULL, 'o'},
        {"core", required_argument, NULL, 'C'},
        {"guard", optional_argument, NULL, 'U'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };

    bool has_format = false;
    for (int option, index = 0; (option = getopt_long(argc, argv, stops_at_operand ? "+:h" : ":h",
                                                      options, &index)) != -1;) {
        if (commands_of(option) && !text_matches_any(argv[0], commands_of(option)))
            return usage_error("%s does not take --%s", argv[0], options[index].name);
        has_format |= option == 'F';
        const char *value = optarg ? optarg : "";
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
            if (!parse_format(value, ret))
                return usage_error("--format is text, json, dot or folded, not %s", optarg);
            break;
        case 't':
        case 'D':
        case 'A':
        case 'S':
            if (!parse_seconds(value, seconds_of(option, ret)))
                return usage_error("--%s takes a number of seconds, not %s", options[index].name,
                                   optarg);
            break;
        case 'O':
            if (!parse_signal(value, &ret->watch.signals))
                return usage_error("--dump-on takes TERM, INT, HUP, QUIT, USR1, USR2, ALRM, URG, "
                                   "XCPU, PWR or the number of a real-time signal, not %s",
                                   optarg);
            break;
        case 'o':
            ret->watch.output = optarg;
            break;
        case 'C':
            ret->core = optarg;
            break;
        case 'U':
            if (*value && !options_is_placement(value))
                return usage_error("--guard takes what a report has suggested, not %s", value);
            ret->watch.guard = value;
            break;
        case 'T':
            ret->tasks = true;
            break;
        case 'G':
            ret->gpu = true;
            break;
        case 'X':
            ret->force = true;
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
        case 'R':
            ret->shows_secrets = option == 'R';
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
    // A file is for `merge`.
    if (ret->watch.output && !has_format)
        ret->format = FORMAT_JSON;
    if (ret->force && !ret->gpu)
        return usage_error("--force goes with --gpu");
    struct stat status;
    if (ret->paths.sysroot && (stat(ret->paths.sysroot, &status) != 0 || !S_ISDIR(status.st_mode)))
        return usage_error("--sysroot %s is not a folder", ret->paths.sysroot);
    return -1;
}
