/** Whether a file or a function is the one that the user has named. */
#pragma once

#include "unwinder/target/target.h"

/** `wanted` is the whole path, or its last parts. `file` is a code object's. */
bool python_names_file_is(const struct target *target, const char *wanted, const char *file);

/** `wanted` is the last parts of "package.module.Class.function"; "<locals>" may be left out. */
bool python_names_function_is(const char *wanted, const char *file, const char *qualified_name);

/** What follows the last dot. */
const char *python_names_last(const char *name);
