/** The DWARF of a `struct symbol_file`, for a file of its own or for a set of blank units. */
#pragma once

#include "debugger/symfile/symbol_file.h"

enum section { INFO, LOCATIONS, STRINGS, RANGES, LINES, SECTION_COUNT };

/** In the order in which they are written. Only a set of blanks has the last. */
enum unit_kind { UNIT_TYPES, UNIT_FRAMES, UNIT_TRAMPOLINE, UNIT_CAPTIONS, UNIT_MARK, UNIT_COUNT };

/** One blank unit of each kind: see blank_file.h. */
struct blank_set {
    size_t starts[UNIT_COUNT + 1]; // in .debug_info; the last is their end
    // Where their names are. The debugger's index points to those, so they stay in .debug_str.
    size_t mark;                 // a constant that is 0 until the set is filled
    size_t global;               // the one that a set may have
    size_t contents[UNIT_COUNT]; // where the entries in each start; 0 if it is blank
    bool is_too_small;
};

void frame_units_put_blanks(const struct blank_set *set, bool is_for_cli, struct buffer *info);

/** Append to `sections`. `blanks` may be NULL. The file's offsets are then within the sections. */
void frame_units_put(struct symbol_file *file, struct buffer sections[SECTION_COUNT],
                     struct blank_set *blanks);
/** Make those offsets the ELF file's, in which the sections are at `offsets`. */
void frame_units_locate(struct symbol_file *file, const size_t offsets[SECTION_COUNT]);

/** An ELF file that has `size` bytes of code at `base`. This fills in `offsets`. */
void frame_units_write_elf(const struct arch *arch, uint64_t base, uint64_t size,
                           const struct buffer contents[SECTION_COUNT],
                           size_t offsets[SECTION_COUNT], struct buffer *out);

/** All of that, for a file of its own. Returns symbol_file_size(). */
uint64_t frame_units_write_file(struct symbol_file *file, struct buffer *out);
