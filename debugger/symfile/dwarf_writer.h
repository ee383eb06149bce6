/** Writing DWARF, for all the symbol files that a debugger is given. */
#pragma once

#include <dwarf.h>

#include "unwinder/image/elf_writer.h"
#include "unwinder/support/address_map.h"
#include "unwinder/support/buffer.h"
#include "unwinder/support/cursor.h"

/** The kinds of entry. dwarf_writer.c says which attributes each has. */
enum die_kind {
    DIE_END, // of an entry's children
    DIE_UNIT,
    DIE_BLANK_UNIT,
    DIE_UNIT_WITH_RANGES,
    DIE_NUMBA_UNIT,
    DIE_ROWS_UNIT,
    DIE_FRAMES_UNIT,
    DIE_CPP_FRAMES_UNIT,
    DIE_FUNCTION,
    DIE_LINKED_FUNCTION,
    DIE_EMPTY_FUNCTION,
    DIE_CAPTION,
    DIE_BLOCK,
    DIE_ARGUMENT,
    DIE_LOCAL,
    DIE_FRAMELESS_ARGUMENT,
    DIE_FRAMELESS_LOCAL,
    DIE_NAMESPACE,
    DIE_HIDDEN,
    DIE_IMPORT,
    DIE_PROCEDURE,
    DIE_BASE_TYPE,
    DIE_TEXT_TYPE,
    DIE_ENUMERATION,
    DIE_ENUMERATOR,
    DIE_TEXT_ENUMERATION,
    DIE_TEXT_ENUMERATOR,
    DIE_ARRAY,
    DIE_LENGTH,
    DIE_STRUCT,
    DIE_MEMBER,
    DIE_TYPEDEF,
};

/** The attributes of an entry. Each kind takes those that it has. */
struct die {
    const char *name, *linkage_name, *directory; // the target's text is escaped
    uint64_t start, size;
    uint64_t type;   // the offset in .debug_info of a type, or of what is imported
    uint64_t number; // a unit's language, a type's encoding, a value, a bound or a member's offset
    uint64_t string, offset; // of its name in .debug_str; of its locations or lines
    uint64_t ranges;         // in .debug_ranges
    struct cursor location;  // an expression, which is the last of the entry's bytes
};

/** Append an entry to .debug_info, and return its offset. */
size_t dwarf_writer_die(struct buffer *info, enum die_kind kind, const struct die *die);
#define DWARF_PUT(info, kind, ...) dwarf_writer_die(info, kind, &(struct die){__VA_ARGS__})

/** Start a unit with that entry. Returns what dwarf_writer_end_unit() needs. */
size_t dwarf_writer_start_unit(struct buffer *info, enum die_kind kind, const struct die *die);

/** This also ends the children of the unit's first entry. */
void dwarf_writer_end_unit(struct buffer *info, size_t start);

/** The .debug_abbrev of every file. */
struct elf_section dwarf_writer_abbreviations(void);

/** A DW_FORM_string. The target's text is escaped. */
void dwarf_writer_name(struct buffer *out, const char *name);

/** Two addresses, as in a list of ranges or of locations. */
void dwarf_writer_range(struct buffer *out, uint64_t start, uint64_t end);

/** For .debug_macinfo. It holds from before the first line of a unit's first file. */
void dwarf_writer_macro(struct buffer *out, const char *name, const char *body);
void dwarf_writer_end_macros(struct buffer *out);

/** A line table. */
struct line_writer {
    bool takes_breakpoints; // else `break FILE:LINE` passes the rows that are added now by
    struct arena arena;
    struct buffer files, rows;
    struct address_map file_numbers;
};

void line_writer_add(struct line_writer *lines, const char *file, int line, uint64_t start,
                     uint64_t size);
/** Append the table, and free the writer. */
void line_writer_finish(struct line_writer *lines, struct buffer *out);
