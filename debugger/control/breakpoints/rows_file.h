/** The symbol files in which the debugger's own `break` finds Python lines. */
#pragma once

#include "debugger/control/breakpoints/stand_ins.h"
#include "unwinder/arch/arch.h"
#include "unwinder/support/buffer.h"

/** One byte of code, and what leads to it. */
struct row {
    uint64_t address;
    const char *function; // may be NULL
    const char *file;     // may be NULL
    int line;
    bool takes_breakpoints; // by its file and line, and not only by its function
};

/** Rows with one address must follow one another. `stand_ins` may be NULL. */
void rows_file_write(const struct arch *arch, const struct row *rows, size_t count,
                     const struct stand_ins *stand_ins, struct buffer *out);

/**
 * A file in which line 1 of `name` is at each of the `addresses`, so that one breakpoint has them
 * all. It says nothing of the code there. It takes up one byte at the virtual address `base`. With
 * `has_line_each`, the second is line 2 and so on, and 0 is no address.
 */
void rows_file_write_set(const struct arch *arch, uint64_t base, const char *name,
                         const uint64_t *addresses, size_t count, bool has_line_each,
                         struct buffer *out);
