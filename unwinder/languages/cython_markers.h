/** A C file that Cython has generated, whose comments mark the line that each piece comes from. */
#pragma once

#include "unwinder/support/buffer.h"

struct cython_marker {
    int c_line;
    const char *file; // as Cython was given it; NULL where the code is Cython's own
    int line;
    bool has_work; // a marker may be repeated for no more than the end of its block
    bool is_turn;  // it is ours, and marks the body of a loop of C's
};

/** The first line of a function's definition. */
struct cython_heading {
    int c_line;
    const char *text;
};

struct cython_markers {
    VECTOR(struct cython_marker) markers;
    VECTOR(struct cython_heading) headings;
};

/** Whether it has the name of a file that Cython compiles. */
bool cython_markers_is_source(const char *path);
/** Fails if Cython did not write `text`. */
bool cython_markers_read(struct arena *arena, const struct buffer *text,
                         struct cython_markers *ret);

/** The line on which `c_function` starts, if `c_line` is in that function; or 0. */
int cython_markers_function_start(const struct cython_markers *file, const char *c_function,
                                  int c_line);
/** The last marker before `c_line`, or NULL. */
const struct cython_marker *cython_markers_at(const struct cython_markers *file, int c_line);
