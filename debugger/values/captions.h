/**
 * The text that a debugger prints beside a pointer to a Python object. A symbol cannot be taken
 * back, so an address keeps the one that it got first, and that one's name is rewritten.
 */
#pragma once

#include "debugger/symfile/loaded_file.h"
#include "debugger/symfile/symbol_file.h"

struct caption {
    uint64_t address;
    char *long_text;          // NULL unless it is cut short in a backtrace
    const char *resting_text; // while it is not known what is there
    VECTOR(struct loaded_bytes) symbols;
    uint64_t stop;  // the last at which it had a text
    uint64_t epoch; // of its newest symbol
};

/** A zeroed one is empty. */
struct captions {
    struct arena arena;
    struct address_map by_address;
    VECTOR(struct caption *) shown; // those that have a text
    size_t file_count;
    bool has_long;
    uint64_t stop;  // counts them
    uint64_t epoch; // a symbol of an earlier one may have been dropped
};

/** Give each object its text, and all others none. Those that need a symbol are added to `file`. */
void captions_update(struct captions *captions, const struct symbol_caption *objects, size_t count,
                     struct arena *arena, struct symbol_file *file);
/** `file` has been written to `loaded`, which must stay open until captions_deinit(). */
void captions_note_file(struct captions *captions, const struct symbol_file *file,
                        struct loaded_file *loaded);
/** On the CLI, they are cut short unless a value is being printed. */
void captions_show(struct captions *captions, bool is_whole);
/** The target may run, so no text will hold. */
void captions_clear(struct captions *captions);
/** For when all their files are unloaded. It leaves an empty one. */
void captions_deinit(struct captions *captions);
