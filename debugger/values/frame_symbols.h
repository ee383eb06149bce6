/** What a debugger is to be told of each virtual frame of a stop. */
#pragma once

#include "debugger/symfile/symbol_file.h"
#include "debugger/trampoline/parked_threads.h"
#include "debugger/values/types/location.h"
#include "unwinder/capture/state/state.h"

/** Whether the debugger gets a virtual frame for it: in its place, or after it if it is native. */
static inline bool frame_has_virtual(const struct frame *frame)
{
    return frame->kind == FRAME_PYTHON || frame->origin;
}

struct frame_symbol {
    const struct frame *frame;
    int tid;
    bool is_parked;    // it is the innermost, and needs a trampoline for its address
    uint64_t identity; // of its thread, its depth and its function: the same at the next stop
    struct symbol_function function;
};

/** The names that classes have had, so that two with other members never share one. */
struct class_names {
    struct arena arena;
    struct address_map numbers; // by a name and an outline
    struct address_map counts;  // by a name
    size_t skipped;             // the numbers up to this are not used
};

struct frame_symbols {
    // The caller sets these.
    struct arena *arena;
    struct class_names *names;
    const struct parked_threads *parked;
    bool is_browsed;  // an IDE lists the variables, and opens them
    bool is_followed; // they may be evaluated at a later stop, by it or by a display

    struct value_reader reader;
    struct location_options locating;
    VECTOR(struct frame_symbol) list; // in the snapshot's order
};

void frame_symbols_make(struct frame_symbols *symbols, struct capture *capture);
