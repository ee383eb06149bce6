#include "unwinder/image/symbol_table.h"

#include <string.h>
#include <sys/param.h>

enum { PASSES_BEFORE_SORTING = 48 };

static bool has_name(const struct symbol_table *table, const Elf64_Sym *entry)
{
    return entry->st_name && entry->st_name < table->names_size;
}

static bool is_of_type(const struct symbol_table *table, const Elf64_Sym *entry, int type)
{
    int own = ELF64_ST_TYPE(entry->st_info);
    return (own == STT_GNU_IFUNC ? STT_FUNC : own) == type && entry->st_shndx != SHN_UNDEF &&
           has_name(table, entry);
}

bool symbol_table_is_function(const struct symbol_table *table, const Elf64_Sym *entry)
{
    return is_of_type(table, entry, STT_FUNC);
}

static const Elf64_Sym *entry_at(const struct symbol_table *table, const void *number)
{
    return &table->entries[*(const uint32_t *)number];
}

static int compare_addresses(const void *left, const void *right, void *table)
{
    const Elf64_Sym *a = entry_at(table, left), *b = entry_at(table, right);
    return (a->st_value > b->st_value) - (a->st_value < b->st_value);
}

static int compare_names(const void *left, const void *right, void *context)
{
    const struct symbol_table *table = context;
    const Elf64_Sym *a = entry_at(table, left), *b = entry_at(table, right);
    int order = strcmp(table->names + a->st_name, table->names + b->st_name);
    return order ? order : (a > b) - (a < b);
}

static bool is_sorted(struct symbol_table *table, struct symbol_order *order,
                      int (*compare)(const void *, const void *, void *))
{
    if (order->entries || ++order->passes < PASSES_BEFORE_SORTING || table->count > UINT32_MAX)
        return order->entries;
    order->entries = arena_alloc(table->arena, (table->count + 1) * sizeof(uint32_t));
    for (size_t i = 0; i < table->count; i++)
        if (has_name(table, &table->entries[i]))
            order->entries[order->count++] = i;
    qsort_r(order->entries, order->count, sizeof(uint32_t), compare, table);
    return true;
}

const Elf64_Sym *symbol_table_named(struct symbol_table *table, const char *name, bool is_import)
{
    const struct symbol_order *order = &table->by_name;
    bool uses_order = is_sorted(table, &table->by_name, compare_names);
    size_t at = 0;
    for (size_t end = order->count; at < end;) {
        size_t middle = (at + end) / 2;
        if (strcmp(table->names + entry_at(table, &order->entries[middle])->st_name, name) < 0)
            at = middle + 1;
        else
            end = middle;
    }
    for (; at < (uses_order ? order->count : table->count); at++) {
        const Elf64_Sym *entry = &table->entries[uses_order ? order->entries[at] : at];
        bool is_kind = (entry->st_shndx == SHN_UNDEF) == is_import;
        if (!uses_order && (!is_kind || !has_name(table, entry)))
            continue;
        bool is_named = strcmp(table->names + entry->st_name, name) == 0;
        if (is_named && is_kind)
            return entry;
        if (uses_order && !is_named)
            break;
    }
    return NULL;
}

/** Of aliases, prefer the public spelling: `malloc` to `__libc_malloc`. */
static bool is_better(const struct symbol_table *table, const Elf64_Sym *entry,
                      const Elf64_Sym *best)
{
    if (!best || entry->st_size != best->st_size)
        return !best || entry->st_size < best->st_size;
    size_t own = strspn(table->names + entry->st_name, "_"),
           other = strspn(table->names + best->st_name, "_");
    return own != other ? own < other : entry < best;
}

static const Elf64_Sym *better_holder(const struct symbol_table *table, const Elf64_Sym *entry,
                                      const Elf64_Sym *best, uint64_t value, int type)
{
    return value - entry->st_value < entry->st_size && is_of_type(table, entry, type) &&
                   is_better(table, entry, best)
               ? entry
               : best;
}

static void find_reach(struct symbol_table *table)
{
    const struct symbol_order *order = &table->by_address;
    table->reach = arena_alloc(table->arena, (order->count + 1) * sizeof(uint64_t));
    for (size_t i = 0; i < order->count; i++) {
        const Elf64_Sym *entry = entry_at(table, &order->entries[i]);
        table->reach[i] = MAX(entry->st_value + entry->st_size, i ? table->reach[i - 1] : 0);
    }
}

const Elf64_Sym *symbol_table_holding(struct symbol_table *table, uint64_t value, int type)
{
    const struct symbol_order *order = &table->by_address;
    const Elf64_Sym *best = NULL;
    if (!is_sorted(table, &table->by_address, compare_addresses)) {
        for (size_t i = 0; i < table->count; i++)
            best = better_holder(table, &table->entries[i], best, value, type);
        return best;
    }
    if (!table->reach)
        find_reach(table);
    size_t past = 0; // the first that starts above the value
    for (size_t end = order->count; past < end;) {
        size_t middle = (past + end) / 2;
        if (entry_at(table, &order->entries[middle])->st_value <= value)
            past = middle + 1;
        else
            end = middle;
    }
    while (past-- && table->reach[past] > value)
        best = better_holder(table, entry_at(table, &order->entries[past]), best, value, type);
    return best;
}
