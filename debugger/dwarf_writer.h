/** The pieces of DWARF that the generated files have in common. */
#pragma once

#include "unwinder/support/address_map.h"
#include "unwinder/support/buffer.h"

/** A DW_FORM_string. The target's text is escaped. */
void dwarf_writer_name(struct buffer *out, const char *name);
/** A DW_FORM_addr and a DW_FORM_data8, for DW_AT_low_pc and DW_AT_high_pc. */
void dwarf_writer_range(struct buffer *out, uint64_t start, uint64_t size);

/** Returns what dwarf_writer_end_unit() needs. The unit's abbreviations are the section's first. */
size_t dwarf_writer_start_unit(struct buffer *info);
void dwarf_writer_end_unit(struct buffer *info, size_t start);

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
