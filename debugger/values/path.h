/** What py-print takes: a name, and then any attributes and subscripts. */
#pragma once

#include "unwinder/support/buffer.h"

struct path;

struct path_step {
    enum {
        STEP_ATTRIBUTE,
        STEP_INDEX,
        STEP_SLICE,
        STEP_STRING,
        STEP_PATH,    // the subscript is a variable
        STEP_LITERAL, // any other, which is matched by its repr
    } kind;
    const char *text;    // as it was typed, without its dot or brackets
    int64_t start, stop; // an index is `start`; a slice with no end has INT64_MAX
    bool is_bytes;
    VECTOR(uint32_t) characters;
    const struct path *path;
    /** For `a[1, 2]`, its parts: an array takes them one by one. */
    VECTOR(struct path_step) parts;
};

struct path {
    const char *root; // a name, or an address
    VECTOR(struct path_step) steps;
};

/** Fails if `text` is no path. */
bool path_parse(struct arena *arena, const char *text, struct path *ret);

/** The first of `marks` that is outside quotes and brackets, or the end of the text. */
const char *path_find_mark(const char *text, const char *marks);

/** A copy, without the blanks around it. */
const char *path_trim(struct arena *arena, const char *start, const char *end);
