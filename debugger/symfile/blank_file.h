/**
 * Giving the debugger new symbols without a new file. At each file that it loads it looks all its
 * breakpoints up again, which can take 30 ms for each. But it maps a file, and reads a unit only
 * when a name in that is first needed. So one file has many sets of blank units. One is
 * filled in when there is something to say, and the script then asks for its name.
 */
#pragma once

#include "debugger/symfile/frame_units.h"
#include "debugger/symfile/loaded_file.h"

/** The sets of units in a file, and the size of the virtual addresses that it covers. */
enum { BLANK_FILE_SETS = 64, BLANK_FILE_SIZE = 1 << 15 };

/** A zeroed one has no room. */
struct blank_file {
    uint64_t base, next_address; // virtual ones
    bool is_for_cli, is_for_globals;
    size_t sets_left;
    struct buffer sections[SECTION_COUNT]; // as far as they have been filled
    size_t offsets[SECTION_COUNT];
};

/**
 * Start anew at the base of `file`, which is the first set. Returns that set's mark, or NULL if the
 * file does not fit. A mark is a constant whose look-up makes the debugger read the set. It is 1,
 * or 0 if the debugger has read the set too soon, as under `gdb -readnow`. The file may have one
 * global, which is given a new name.
 */
const char *blank_file_write(struct blank_file *blanks, struct symbol_file *file,
                             struct buffer *out);

bool blank_file_has_room(const struct blank_file *blanks);

/** With room, the same for a like file in the next set, which is in `loaded`. This sets its base.
 */
const char *blank_file_fill(struct blank_file *blanks, struct symbol_file *file,
                            struct loaded_file *loaded);

void blank_file_deinit(struct blank_file *blanks);
