/** The subcommands. Each gets the arguments from its own name on, and returns the exit status. */
#pragma once

#include "unwinder/support/error.h"

enum { EXIT_USAGE = 2 };

int dump_main(int argc, char **argv);
int why_main(int argc, char **argv);
int merge_main(int argc, char **argv);
int doctor_main(int argc, char **argv);
int run_main(int argc, char **argv);
/** `debugger` is "gdb" or "cuda-gdb". */
int launch_main(const char *debugger, int argc, char **argv);
int setup_main(int argc, char **argv);
int worker_main(int argc, char **argv);

/** Print the usage on stdout. */
int usage_help(void);
/** Say what was wrong, and return EXIT_USAGE. */
int usage_error(const char *format, ...) PRINTF_LIKE(1);
/** The usage error for what getopt_long() has just returned, given an option string of ":...". */
int usage_bad_option(int option, char **argv);
