/** Shapes as DWARF types. */
#pragma once

#include <dwarf.h>

#include "debugger/values/types/shape.h"

/** Leave `offsets` zero. */
struct type_writer {
    struct buffer *info;
    struct arena *arena;
    bool is_for_cli;            // see keywords.h
    struct address_map offsets; // by a shape's hash
};

/** Append the entries that are missing, and return the offset of the shape's. */
size_t types_write(struct type_writer *writer, const struct shape *shape);
