/** A report or a core. It appears whole or not at all, and only its owner can read it. */
#pragma once

#include "cli/arguments/options.h"

struct output_file {
    const char *pattern; // a file's name, in which %h and %p are the host and the pid; or a folder
    const char *option;  // "--output" or "--core"
    const char *usual_name; // in a folder
    int fd;
    char *path; // a hidden one until it is closed; the caller frees it
};

/** Whether files could be written by that pattern. */
struct error *output_file_check(struct output_file file);

struct error *output_file_open(struct output_file *file);

/** If `is_whole`, name it for process `pid`, or failing that leave it hidden. Else remove it. */
struct error *output_file_close(struct output_file *file, bool is_whole, enum naming naming,
                                int pid);
