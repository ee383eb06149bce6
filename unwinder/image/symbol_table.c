#include "unwinder/image/symbol_table.h"

#include <string.h>

/**
 * An index of a large table costs as much as many passes over it, and a report asks most tables
 * only a few questions. So each index is made once the passes have cost about as much.
 */
enum { PASSES_BEFORE_SORTING = 128, PASSES_BEFORE_LISTING = 24 };
enum { BLOCK_SIZE = 16384, ENTRIES_PER_LIST = 8 };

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

static int compare_names(const void *left, const void *right, void *context)
{
    const struct symbol_table *table = context;
    const Elf64_Sym *a = entry_at(table, left), *b = entry_at(table, right);
    int order = strcmp(table->names + a->st_name, table->names + b->st_name);
    return order ? order : (a > b) - (a < b);
}

static bool is_sorted(struct symbol_table *table)
{
    if (table->by_name || ++table->name_passes < PASSES_BEFORE_SORTING)
        return table->by_name;
    table->by_name = arena_alloc(table->arena, (table->count + 1) * sizeof(uint32_t));
    for (size_t i = 0; i < table->count; i++)
        if (has_name(table, &table->entries[i]))
            table->by_name[table->named_count++] = i;
    qsort_r(table->by_name, table->named_count, sizeof(uint32_t), compare_names, table);
    return true;
}

const Elf64_Sym *symbol_table_named(struct symbol_table *table, const char *name, bool is_import)
{
    bool uses_order = is_sorted(table);
    size_t at = 0;
    for (size_t end = table->named_count; at < end;) {
        size_t middle = (at + end) / 2;
        if (strcmp(table->names + entry_at(table, &table->by_name[middle])->st_name, name) < 0)
            at = middle + 1;
        else
            end = middle;
    }
    for (; at < (uses_order ? table->named_count : table->count); at++) {
        const Elf64_Sym *entry = &table->entries[uses_order ? table->by_name[at] : at];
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

/** Of aliases, prefer the public spelling: `malloc` to `__libc_malloc`. `best` may be NULL. */
static const Elf64_Sym *better_of(const struct symbol_table *table, const Elf64_Sym *entry,
                                  const Elf64_Sym *best, int type)
{
    if (!is_of_type(table, entry, type))
        return best;
    if (!best || entry->st_size != best->st_size)
        return !best || entry->st_size < best->st_size ? entry : best;
    size_t own = strspn(table->names + entry->st_name, "_"),
           other = strspn(table->names + best->st_name, "_");
    return (own != other ? own < other : entry < best) ? entry : best;
}

/** The last list is for entries that are larger than a block. */
static void index_addresses(struct symbol_table *table)
{
    table->list_count = 1;
    while (table->list_count * ENTRIES_PER_LIST < table->count)
        table->list_count *= 2;
    table->first_in_block = arena_alloc(table->arena, (table->list_count + 1) * sizeof(uint32_t));
    table->next_in_block = arena_alloc(table->arena, (table->count + 1) * sizeof(uint32_t));
    for (size_t i = 0; i < table->count; i++) {
        const Elf64_Sym *entry = &table->entries[i];
        size_t list = entry->st_size > BLOCK_SIZE
                          ? table->list_count
                          : entry->st_value / BLOCK_SIZE & (table->list_count - 1);
        table->next_in_block[i] = table->first_in_block[list];
        table->first_in_block[list] = i + 1;
    }
}

const Elf64_Sym *symbol_table_holding(struct symbol_table *table, uint64_t value, int type)
{
    const Elf64_Sym *best = NULL;
    if (!table->first_in_block && ++table->address_passes < PASSES_BEFORE_LISTING) {
        for (const Elf64_Sym *entry = table->entries, *end = entry ? entry + table->count : NULL;
             entry != end; entry++)
            if (value - entry->st_value < entry->st_size)
                best = better_of(table, entry, best, type);
        return best;
    }
    if (!table->first_in_block)
        index_addresses(table);
    size_t block = value / BLOCK_SIZE, mask = table->list_count - 1;
    const size_t lists[] = {block & mask, (block - 1) & mask, table->list_count};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (uint32_t link = table->first_in_block[lists[i]]; link;
             link = table->next_in_block[link - 1]) {
            const Elf64_Sym *entry = &table->entries[link - 1];
            if (value - entry->st_value < entry->st_size)
                best = better_of(table, entry, best, type);
        }
    }
    return best;
}
