/** The tables of a GPU dump. Each is a section that belongs to one row of another. */
#pragma once

#include "cuda/elf_file.h"
#include "unwinder/support/cursor.h"
#include "unwinder/target/target.h"

struct dump_section {
    uint32_t index, type, parent, parent_row, row_size;
    uint64_t offset, size;
};

struct dump_tables {
    struct target *target; // for warnings and memory
    struct elf_file file;
    uint64_t strings;              // the section that names in the tables refer to
    struct dump_section *sections; // sorted by type, parent and row
    size_t count;
};

/** Keep the sections for which `is_wanted` holds. */
void dump_tables_read(struct dump_tables *tables, bool (*is_wanted)(uint32_t type));
void dump_tables_deinit(struct dump_tables *tables);

/** With no `parent`, the first of that type. NULL if there is none. */
const struct dump_section *dump_tables_child(const struct dump_tables *tables, uint32_t type,
                                             const struct dump_section *parent, uint64_t row);

const char *dump_tables_name(const struct dump_tables *tables, const struct dump_section *section);

/** A walk over a table. Rows grow with the driver, so a field past a row's end reads as 0. */
struct dump_rows {
    const struct dump_section *section;
    struct buffer contents;
    uint64_t number; // of the current row
    struct cursor row;
};

/** The walk is empty if `section` is NULL or damaged; the second gives a warning. */
struct dump_rows dump_rows_start(const struct dump_tables *tables,
                                 const struct dump_section *section, size_t least_row_size);

/** Frees the walk on failure. */
bool dump_rows_next(struct dump_rows *rows);
