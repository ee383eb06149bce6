/** Shapes as DWARF types. */
#pragma once

#include <dwarf.h>

#include "debugger/values/shape.h"

enum type_entry {
    TYPE_BASE = 1,
    TYPE_CHOICE,
    TYPE_ALTERNATIVE,
    TYPE_ARRAY,
    TYPE_LENGTH,
    TYPE_STRUCT,
    TYPE_MEMBER,
    TYPE_ALIAS,
    TYPE_ENTRY_END, // the first abbreviation that is free
};

void types_put_abbreviations(struct buffer *out);

/** Leave `offsets` zero. The unit must be the first in `info`. */
struct type_writer {
    struct buffer *info;
    struct arena *arena;
    bool is_for_cli;            // see keywords.h
    struct address_map offsets; // by a shape's hash
};

/** Append the entries that are missing, and return the offset of the shape's. */
size_t types_write(struct type_writer *writer, const struct shape *shape);
