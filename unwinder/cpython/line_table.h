/** CPython's three encodings of the map from instructions to lines. */
#pragma once

#include "unwinder/support/cursor.h"

/** The line of the instruction at byte `offset`, or 0 if it has none. */
int line_table_find(uint32_t version, struct cursor table, int first_line, int64_t offset);
