/** What a gdb command line asks for. */
#pragma once

#include <stdbool.h>

struct gdb_arguments {
    const char *core; // points into the arguments; NULL if there is none
    int core_index;   // of the argument that `core` is, or is the end of
    int pid;          // to attach to; 0 if there is none
    int options_end;  // the index of `--args` or `--`, else the number of arguments
    bool only_prints; // its version or its help
    bool is_mi;
    bool is_scripted; // by MI or DAP, and so without the CLI's hooks
};

/** How many words from `argv[0]` on are an option that sets the debugger up before it has a target.
 */
int gdb_arguments_setup_size(char *const *argv);

void gdb_arguments_parse(int argc, char *const *argv, struct gdb_arguments *ret);
