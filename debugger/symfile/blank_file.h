/**
 * Giving the debugger new symbols without a new file. At each file that it loads it looks all its
 * breakpoints up again, which can take 30 ms for each. But it maps a file, and reads a unit only
 * when a name in that is first needed. So one file has many blank units, each with a name. They are
 * filled in when there is something to say, and the script then asks for their names.
 */
#pragma once

#include "debugger/symfile/frame_units.h"
#include "debugger/symfile/loaded_file.h"

enum { BLANK_FILE_SETS = 64 };

/** A zeroed one has no room. */
struct blank_file {
    uint64_t base, next_address; // virtual ones
    bool is_for_cli;
    size_t sets_left;
    struct buffer sections[SECTION_COUNT]; // as far as they have been filled
    size_t offsets[SECTION_COUNT];
};

/**
 * Start anew, with `file` in the first set. Returns the size of the virtual addresses that it
 * covers from that file's base, or 0 if the file does not fit.
 *
 * `check` gets a C expression that makes the debugger read the set. Its value is 0 if the debugger
 * has read one of the units too soon, as under `gdb -readnow`.
 */
uint64_t blank_file_write(struct blank_file *blanks, struct symbol_file *file, struct buffer *out,
                          struct buffer *check);

bool blank_file_has_room(const struct blank_file *blanks);

/** With room, the same for the next set, which is written to `loaded`. This sets the file's base.
 */
bool blank_file_fill(struct blank_file *blanks, struct symbol_file *file,
                     struct loaded_file *loaded, struct buffer *check);

void blank_file_deinit(struct blank_file *blanks);
