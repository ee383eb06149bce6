/** Where a report of `run` goes: to stderr, or to a file that is named after --output. */
#pragma once

#include "cli/arguments/options.h"
#include "collect/output_file.h"

struct report_file {
    int fd, pid;
    const char *reason;
    struct output_file file;
};

/** Whether reports could be written by that pattern. */
struct error *report_file_check(const char *pattern);

/**
 * Start a report on process `pid`. `reason` heads it, and must last until it is closed. If no file
 * can be made, it goes to stderr.
 */
void report_file_open(struct report_file *report, const struct options *options, int pid,
                      const char *reason);

/** Give the file a name that no other has, and say so on stderr. */
void report_file_close(struct report_file *report);
