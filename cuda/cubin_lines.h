/** A cubin's line tables. They carry the inline chains, in opcodes of NVIDIA's own. */
#pragma once

#include "unwinder/support/cursor.h"
#include "unwinder/support/memory.h"

struct cubin_row {
    uint64_t address, end;
    const char *file;
    int line;
    size_t caller;        // one more than the index of the row that this was inlined into; or 0
    const char *function; // that was inlined; may be NULL
};

struct cubin_lines {
    VECTOR(struct cubin_row) rows;
};

/** `table` has had its relocations. Fails on damage, and keeps the rows before it. */
bool cubin_lines_read(struct arena *arena, struct cursor table, struct cursor strings,
                      struct cubin_lines *ret);

/** NULL if no row holds `address`. */
const struct cubin_row *cubin_lines_at(const struct cubin_lines *lines, uint64_t address);
