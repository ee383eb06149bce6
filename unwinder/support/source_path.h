/** What the path of a source file or a library says of it. */
#pragma once

#include <stdbool.h>

/** Patterns for the file names of glibc, which once had its threads in a library of their own. */
#define SOURCE_PATH_LIBC "libc.* libc-* libpthread*"

/** Whether it is part of Python or of an installed package. */
bool source_path_is_in_library(const char *file);
/** Whether it is part of Python. */
bool source_path_is_standard(const char *file);
