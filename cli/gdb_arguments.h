/** What a gdb command line asks for. */
#pragma once

#include <stdbool.h>

struct gdb_arguments {
    const char *core; // points into the arguments; NULL if there is none
    int core_index;   // of the argument that `core` is, or is the end of
    int pid;          // to attach to; 0 if there is none
    bool is_scripted; // by MI or DAP, and so without the CLI's hooks
};

void gdb_arguments_parse(int argc, char *const *argv, struct gdb_arguments *ret);
