/** Saved reports, in files or in a launcher's log. */
#pragma once

#include "collect/output.h"

/** Add every report of the file to the output. "-" is the standard input. */
struct error *saved_files_read(struct output *output, const char *path);
