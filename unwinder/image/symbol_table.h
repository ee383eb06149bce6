/** Look-ups in one ELF symbol table. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>

#include "unwinder/support/memory.h"

struct symbol_table {
    struct arena *arena; // for the indexes
    const Elf64_Sym *entries;
    size_t count;
    const char *names; // each ends inside `names_size`, or at it
    size_t names_size;
    int address_passes, name_passes; // that have been made for want of an index

    // Lists of entries, by the block of addresses that each starts in. A link is a number plus one.
    uint32_t *first_in_block, *next_in_block; // NULL until they are made
    size_t list_count;

    uint32_t *by_name; // the numbers of the entries that have one; NULL until they are sorted
    size_t named_count;
};

bool symbol_table_is_function(const struct symbol_table *table, const Elf64_Sym *entry);

/** The first entry of that name that is defined or, with `is_import`, that is not. Or NULL. */
const Elf64_Sym *symbol_table_named(struct symbol_table *table, const char *name, bool is_import);

/** The smallest function or variable, by that STT_* type, whose extent holds `value`. Or NULL. */
const Elf64_Sym *symbol_table_holding(struct symbol_table *table, uint64_t value, int type);
