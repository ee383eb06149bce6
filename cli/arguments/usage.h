/** Telling how the program is used. */
#pragma once

#include "unwinder/support/error.h"

enum { EXIT_USAGE = 2 };

/** Print the usage on stdout. */
int usage_help(void);
/** Say what was wrong, and return EXIT_USAGE. */
int usage_error(const char *format, ...) PRINTF_LIKE(1);
/** The usage error for what getopt_long() has just returned, given an option string of ":...". */
int usage_bad_option(int option, char **argv);
