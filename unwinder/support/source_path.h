/** What the path of a source file says of it. */
#pragma once

#include <stdbool.h>

/** Whether it is part of Python or of an installed package. */
bool source_path_is_in_library(const char *file);
/** Whether it is part of Python. */
bool source_path_is_standard(const char *file);
