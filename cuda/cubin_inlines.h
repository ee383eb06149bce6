/** The inlined calls of a cubin that was built with -G. Only its .debug_info has them. */
#pragma once

#include "unwinder/support/buffer.h"

struct cubin_inline {
    uint64_t start, end;
    const char *function;  // its symbol; may be NULL
    const char *call_file; // may be NULL
    int call_line;
};

struct cubin_inlines {
    VECTOR(struct cubin_inline) calls; // each comes after the one that it is inlined into
};

/** `image` is the whole cubin, with its relocations applied. Fails if that has no sound DWARF. */
bool cubin_inlines_read(struct arena *arena, const struct buffer *image, struct cubin_inlines *ret);

/** The innermost call at `address` or, with `inner`, the next outwards; NULL if none. */
const struct cubin_inline *cubin_inlines_at(const struct cubin_inlines *inlines, uint64_t address,
                                            const struct cubin_inline *inner);
