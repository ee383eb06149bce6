/** CPython's three encodings of the map from instructions to lines, and its map to handlers. */
#pragma once

#include "unwinder/support/cursor.h"

/** The line of the instruction at byte `offset`, or 0 if it has none. */
int line_table_find(uint32_t version, struct cursor table, int first_line, int64_t offset);

/** From 3.10: the lines of the first `count` two-byte units. The rest of `lines` is left alone. */
void line_table_fill(uint32_t version, struct cursor table, int first_line, int *lines, int count);

/** Where an instruction's expression is on its line, in bytes. */
struct columns {
    uint64_t start, end; // `end` is 0 if the expression goes on to another line
};

/** Fails if the instruction has none, as none has before 3.11. */
bool line_table_columns(uint32_t version, struct cursor table, int64_t offset, struct columns *ret);

/** A row of a code object's exception table, from 3.11. Places count two-byte units. */
struct handler_range {
    uint64_t start, size, handler;
    uint64_t depth; // of the value stack that the handler keeps
};

bool line_table_next_handler(struct cursor *table, struct handler_range *ret);
