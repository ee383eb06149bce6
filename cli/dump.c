#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/commands.h"
#include "report/json.h"
#include "report/text.h"
#include "unwinder/target/core.h"
#include "unwinder/target/files.h"
#include "unwinder/target/live.h"

struct dump {
    struct view view;
    struct target_paths paths;
    bool json, locals;
    json_t *processes;
    bool printed_any;
};

static struct error *open_target(const char *name, const struct target_paths *paths,
                                 struct target **ret)
{
    if (!*name || name[strspn(name, "0123456789")])
        return core_open(name, paths, ret);
    unsigned long pid = strtoul(name, NULL, 10);
    if (pid > INT_MAX)
        return error_advise(error_create("cannot read process %s: no such process", name),
                            "check the pid with `ps`");
    return live_open((int)pid, paths, ret);
}

static bool wants_colour(void)
{
    const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(no_colour && *no_colour) &&
           !(terminal && strcmp(terminal, "dumb") == 0);
}

static struct error *print(const struct buffer *text)
{
    if (buffer_write_fd(text, STDOUT_FILENO))
        return NULL;
    return error_create("cannot write the report: %s", strerror(errno));
}

static void warn_if_no_python(struct snapshot *snapshot)
{
    if (snapshot->python.state == CPYTHON_ABSENT)
        target_warn(snapshot->target, "no CPython was found, so only native frames are shown");
    else if (snapshot->python.state == CPYTHON_IDLE)
        target_warn(snapshot->target, "no Python frames: the interpreter has not started, has shut "
                                      "down, or is in memory that cannot be read");
}

static struct error *dump_target(struct dump *dump, const char *name)
{
    struct target *target;
    struct error *error = open_target(name, &dump->paths, &target);
    if (error)
        return error;
    const struct repr_limits *values = dump->locals ? &repr_whole : NULL;
    struct snapshot *snapshot =
        snapshot_take(target, &(struct snapshot_options){.locals = values,
                                                         .arguments = values,
                                                         .thread_names = true,
                                                         .native_lines = !dump->view.python_only,
                                                         .native_plumbing = dump->view.full});
    warn_if_no_python(snapshot);
    if (dump->json) {
        json_array_append_new(dump->processes, report_json_process(snapshot, &dump->view));
    } else {
        AUTO_BUFFER struct buffer text = {0};
        buffer_puts(&text, dump->printed_any ? "\n" : "");
        report_text(snapshot, &dump->view, wants_colour(), &text);
        error = print(&text);
        dump->printed_any = true;
        vector_each (warning, &target->warnings)
            error_report(error_create("warning: %s", *warning));
    }
    snapshot_destroy(snapshot);
    return error;
}

static int dump_all(struct dump *dump, int count, char **names)
{
    files_raise_limit();
    dump->processes = dump->json ? json_array() : NULL;
    int status = EXIT_SUCCESS;
    for (int i = 0; i < count; i++) {
        struct error *error = dump_target(dump, names[i]);
        if (error) {
            error_report(error);
            status = EXIT_FAILURE;
        }
    }
    if (dump->json) {
        AUTO_BUFFER struct buffer text = {0};
        report_json_document(dump->processes, &text);
        struct error *error = print(&text);
        if (error) {
            error_report(error);
            status = EXIT_FAILURE;
        }
    }
    return status;
}

int dump_main(int argc, char **argv)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'},      {"locals", no_argument, NULL, 'l'},
        {"full", no_argument, NULL, 'f'},      {"python-only", no_argument, NULL, 'p'},
        {"exe", required_argument, NULL, 'e'}, {"sysroot", required_argument, NULL, 's'},
        {"help", no_argument, NULL, 'h'},      {0},
    };
    struct dump dump = {0};
    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        switch (option) {
        case 'j':
            dump.json = true;
            break;
        case 'l':
            dump.locals = true;
            break;
        case 'f':
            dump.view.full = true;
            break;
        case 'p':
            dump.view.python_only = true;
            break;
        case 'e':
            dump.paths.exe = optarg;
            break;
        case 's':
            dump.paths.sysroot = optarg;
            break;
        case 'h':
            return usage_help();
        default:
            return usage_bad_option(option, argv);
        }
    }
    if (optind == argc)
        return usage_error("dump needs a pid or a core file");
    struct stat status;
    if (dump.paths.sysroot && (stat(dump.paths.sysroot, &status) != 0 || !S_ISDIR(status.st_mode)))
        return usage_error("--sysroot %s is not a folder", dump.paths.sysroot);
    return dump_all(&dump, argc - optind, argv + optind);
}
