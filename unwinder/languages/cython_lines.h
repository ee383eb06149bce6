/** From a line of the C that Cython has generated to the line that the user wrote. */
#pragma once

#include "unwinder/capture/state/program.h"
#include "unwinder/image/lines.h"
#include "unwinder/languages/cython_markers.h"
#include "unwinder/languages/cython_name.h"

/**
 * The file and the line that `position` in the function `name` was made from. The program owns the
 * string. Fails if the generated file is not at hand; and, with a warning, if it is not the one
 * that was compiled.
 */
bool cython_lines_find(struct program *program, struct module *module,
                       const struct cython_name *name, const struct source_position *position,
                       const char **file, int *line);

/** The marker that a line of the generated file is under, unchecked; or NULL. */
const struct cython_marker *cython_lines_marker(struct program *program, struct module *module,
                                                const char *c_file, int c_line);
