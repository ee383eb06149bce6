#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/reading.h"
#include "report/json.h"
#include "report/json_writer.h"
#include "report/text.h"
#include "unwinder/target/core.h"
#include "unwinder/target/files.h"
#include "unwinder/target/live.h"

struct dump {
    struct options options;
    struct buffer processes;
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

static struct error *print(const struct buffer *text)
{
    if (buffer_write_fd(text, STDOUT_FILENO))
        return NULL;
    return error_create("cannot write the report: %s", strerror(errno));
}

static struct error *dump_target(struct dump *dump, const char *name)
{
    struct target *target;
    struct error *error = open_target(name, &dump->options.paths, &target);
    if (error)
        return error;
    struct reading reading = {0};
    reading_make(target, &dump->options, reading_wants_colour(STDOUT_FILENO), &reading);
    if (dump->options.json) {
        json_put_raw(&dump->processes, NULL, reading.report.data);
    } else {
        if (dump->printed_any)
            buffer_write_fd(&(struct buffer){.data = "\n", .size = 1}, STDOUT_FILENO);
        error = print(&reading.report);
        dump->printed_any = true;
        buffer_write_fd(&reading.messages, STDERR_FILENO);
    }
    reading_deinit(&reading);
    return error;
}

static int dump_all(struct dump *dump, int count, char **names)
{
    files_raise_limit();

    int status = EXIT_SUCCESS;
    for (int i = 0; i < count; i++) {
        struct error *error = dump_target(dump, names[i]);
        if (error) {
            error_report(error);
            status = EXIT_FAILURE;
        }
    }
    if (dump->options.json) {
        AUTO_BUFFER struct buffer text = {0};
        report_json_document(&dump->processes, NULL, &text);
        struct error *error = print(&text);
        if (error) {
            error_report(error);
            status = EXIT_FAILURE;
        }
    }
    return status;
}

static int read_targets(int argc, char **argv, bool findings_only)
{
    struct dump dump = {.options.findings_only = findings_only};
    int status = options_parse(argc, argv, false, &dump.options);
    if (status >= 0)
        return status;
    if (optind == argc)
        return usage_error("%s needs a pid or a core file", argv[0]);
    return dump_all(&dump, argc - optind, argv + optind);
}

int dump_main(int argc, char **argv)
{
    return read_targets(argc, argv, false);
}

int why_main(int argc, char **argv)
{
    return read_targets(argc, argv, true);
}
