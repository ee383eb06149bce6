/** The Python objects that the variables of native frames may point to, with their texts. */
#pragma once

#include "debugger/symfile/symbol_file.h"
#include "unwinder/capture/state/state.h"

struct held_objects {
    // The caller sets these.
    struct arena *arena;
    const struct address_map *captioned; // the addresses that have a symbol
    bool is_thorough;     // also those one pointer further, and those in global variables
    bool hides_addresses; // the debugger prints none, so an object's text has it

    VECTOR(struct symbol_caption) list;
};

void held_objects_find(struct held_objects *held, struct capture *capture);
