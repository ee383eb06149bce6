/** Source lines and inlined calls, from DWARF. */
#pragma once

#include "unwinder/image/module.h"

enum { LINES_MAX_INLINE_DEPTH = 64 };

struct source_position {
    const char *function; // as linked, where DWARF gives that; may be NULL
    const char *file;     // may be NULL
    int line;
    int definition_line; // of the function; 0 if unknown
    const char *folder;  // in which the compiler ran; may be NULL
};

struct function_scopes {
    Dwarf_Die functions[LINES_MAX_INLINE_DEPTH]; // outermost first
    size_t count;
};

/** The entries of the function at `address` and of those inlined there. */
void lines_scopes_at(struct module *module, uint64_t address, struct function_scopes *ret);

/**
 * The functions active at `address`, the innermost inlined one first. Returns their number. The
 * module remembers them, and owns their strings.
 */
size_t lines_at(struct module *module, uint64_t address,
                struct source_position ret[static LINES_MAX_INLINE_DEPTH]);
