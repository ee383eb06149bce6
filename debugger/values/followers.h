/**
 * A display or an IDE's view stays bound to the symbol that it first found. So each symbol that a
 * variable has had is rewritten at each stop, with as much of the value as fits its type.
 */
#pragma once

#include "debugger/symfile/loaded_file.h"
#include "debugger/values/frame_symbols.h"

/** A zeroed one is empty. */
struct followers {
    struct kept_shapes shapes; // its arena holds the rest too
    struct address_map variables;
    VECTOR(struct followed *) shown; // those that have a value
    uint64_t stop;                   // counts them
};

/** The variable has a new symbol, whose location is at `place`. That must outlive `followers`. */
void followers_add(struct followers *followers, const struct frame_symbols *symbols,
                   const struct frame_symbol *frame, const struct symbol_variable *variable,
                   struct loaded_bytes *place);

/** Give every symbol its variable's value, or none if the variable is not among these. */
void followers_update(struct followers *followers, const struct frame_symbols *symbols);

/** Leave every symbol without a value for good, and free all. */
void followers_drop(struct followers *followers);
