#include "supervise/report_file.h"

#include <stdio.h>
#include <unistd.h>

static struct output_file file_for(const char *pattern)
{
    return (struct output_file){
        .pattern = pattern, .option = "--output", .usual_name = "pyframes.json"};
}

struct error *report_file_check(const char *pattern)
{
    return output_file_check(file_for(pattern));
}

void report_file_open(struct report_file *report, const struct options *options, int pid,
                      const char *reason)
{
    *report = (struct report_file){STDERR_FILENO, pid, reason, file_for(options->watch.output)};
    struct error *error = options->watch.output ? output_file_open(&report->file) : NULL;
    if (error)
        error_report(error);
    else if (options->watch.output)
        report->fd = report->file.fd;
    if (report->fd == STDERR_FILENO && options->format == FORMAT_TEXT)
        fprintf(stderr, "pyframes: %s\n", reason);
}

void report_file_close(struct report_file *report)
{
    if (report->fd != STDERR_FILENO) {
        struct error *error = output_file_close(&report->file, true, NAMING_UNIQUE, report->pid);
        error_report(
            error ? error
                  : error_create("%s: the report is in %s", report->reason, report->file.path));
    }
    free(report->file.path);
}
