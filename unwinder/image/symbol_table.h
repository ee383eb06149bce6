/** Look-ups in one ELF symbol table. */
#pragma once

#include <elf.h>
#include <stdbool.h>

#include "unwinder/support/memory.h"

/**
 * Sorting a large table takes as long as dozens of passes over it, and a report asks most tables
 * only a few questions. So each order is made only once the passes have cost about as much.
 */
struct symbol_order {
    int passes;
    uint32_t *entries; // their numbers; NULL until it is sorted
    size_t count;
};

struct symbol_table {
    struct arena *arena; // for the orders
    const Elf64_Sym *entries;
    size_t count;
    const char *names; // each ends inside `names_size`, or at it
    size_t names_size;
    struct symbol_order by_address, by_name;
    uint64_t *reach; // for each of `by_address`, the furthest end of it and those before it
};

bool symbol_table_is_function(const struct symbol_table *table, const Elf64_Sym *entry);

/** The first entry of that name that is defined or, with `is_import`, that is not. Or NULL. */
const Elf64_Sym *symbol_table_named(struct symbol_table *table, const char *name, bool is_import);

/** The smallest function or variable, by that STT_* type, whose extent holds `value`. Or NULL. */
const Elf64_Sym *symbol_table_holding(struct symbol_table *table, uint64_t value, int type);
