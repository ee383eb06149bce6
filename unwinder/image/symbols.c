#include "unwinder/image/symbols.h"

#include <stdalign.h>
#include <string.h>
#include <sys/param.h>

#include "unwinder/image/dynamic.h"
#include "unwinder/image/module_files.h"
#include "unwinder/image/symbol_table.h"

enum table_kind { TABLE_EXPORTED, TABLE_OWN, TABLE_IN_DEBUG_FILE };

static struct symbol_table table_of(Elf_Data *symbols, const Elf_Data *names)
{
    if (!symbols || !symbols->d_buf || !names || !names->d_buf)
        return (struct symbol_table){0};
    // Cut at the last NUL, so that every name ends inside the table.
    const char *last = memrchr(names->d_buf, '\0', names->d_size);
    return (struct symbol_table){.entries = symbols->d_buf,
                                 .count = MIN(symbols->d_size / sizeof(Elf64_Sym), INT32_MAX),
                                 .names = names->d_buf,
                                 .names_size = last ? last - (const char *)names->d_buf : 0};
}

static struct symbol_table section_table(struct module *module, Elf *elf, GElf_Word type)
{
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_type != type)
            continue;
        struct symbol_table table = table_of(elf_getdata(section, NULL),
                                             elf_getdata(elf_getscn(elf, header.sh_link), NULL));
        // Every table starts with an entry of zeros.
        if (table.count && (uintptr_t)table.entries % alignof(Elf64_Sym) == 0 && !*table.names &&
            memcmp(table.entries, &(Elf64_Sym){0}, sizeof(Elf64_Sym)) == 0)
            return table;
        module_warn_damaged(module, elf != module->elf, "symbols");
        break;
    }
    return (struct symbol_table){0};
}

/** The dynamic symbols of an image without sections. Linkers put their names right after them. */
static struct symbol_table loaded_table(struct module *module)
{
    uint64_t symbols = dynamic_address(module, DT_SYMTAB) - module->start;
    uint64_t names = dynamic_address(module, DT_STRTAB) - module->start;
    if (symbols >= names || names > INT32_MAX)
        return (struct symbol_table){0};
    return table_of(elf_getdata_rawchunk(module->elf, (int64_t)symbols, names - symbols, ELF_T_SYM),
                    elf_getdata_rawchunk(module->elf, (int64_t)names,
                                         dynamic_entry(module, DT_STRSZ), ELF_T_BYTE));
}

static struct symbol_table exported_table(struct module *module)
{
    if (!module_elf(module))
        return (struct symbol_table){0};
    struct symbol_table table = section_table(module, module->elf, SHT_DYNSYM);
    return table.count ? table : loaded_table(module);
}

/** NULL for that of a debug file which is not open. */
static struct symbol_table *table_for(struct module *module, enum table_kind kind)
{
    if (module->symbol_tables[kind] || (kind == TABLE_IN_DEBUG_FILE && !module->debug_elf))
        return module->symbol_tables[kind];
    struct symbol_table table =
        kind == TABLE_EXPORTED
            ? exported_table(module)
            : section_table(module, kind == TABLE_OWN ? module_elf(module) : module->debug_elf,
                            SHT_SYMTAB);
    table.arena = module->arena;
    return module->symbol_tables[kind] = arena_copy(module->arena, &table, sizeof(table));
}

static struct symbol symbol_of(const struct module *module, const struct symbol_table *table,
                               const Elf64_Sym *entry)
{
    return (struct symbol){table->names + entry->st_name, module->bias + entry->st_value,
                           entry->st_size, ELF64_ST_BIND(entry->st_info) != STB_GLOBAL};
}

struct query {
    const char *name; // if NULL, the symbol of that type at that address is wanted
    bool is_import;
    int type;
    uint64_t address;
};

static bool find_in(struct module *module, enum table_kind kind, struct query query,
                    struct symbol *ret)
{
    enum module_part part = kind == TABLE_IN_DEBUG_FILE ? MODULE_DEBUG : MODULE_FILE;
    MODULE_READING(module, part, false);
    struct symbol_table *table = table_for(module, kind);
    if (!table)
        return false;
    const Elf64_Sym *entry =
        query.name ? symbol_table_named(table, query.name, query.is_import)
                   : symbol_table_holding(table, query.address - module->bias, query.type);
    if (entry)
        *ret = symbol_of(module, table, entry);
    return entry;
}

bool symbols_find_exported(struct module *module, const char *name, struct symbol *ret)
{
    return find_in(module, TABLE_EXPORTED, (struct query){.name = name}, ret);
}

bool symbols_find(struct module *module, const char *name, struct symbol *ret)
{
    struct query query = {.name = name};
    return find_in(module, TABLE_EXPORTED, query, ret) || find_in(module, TABLE_OWN, query, ret) ||
           (module->debug_elf && find_in(module, TABLE_IN_DEBUG_FILE, query, ret));
}

bool symbols_imports(struct module *module, const char *name)
{
    return find_in(module, TABLE_EXPORTED, (struct query){.name = name, .is_import = true},
                   &(struct symbol){0});
}

static bool find_at(struct module *module, int type, uint64_t address, struct symbol *ret)
{
    struct query query = {.type = type, .address = address};
    return find_in(module, TABLE_EXPORTED, query, ret) || find_in(module, TABLE_OWN, query, ret) ||
           (module_debug_elf(module) && find_in(module, TABLE_IN_DEBUG_FILE, query, ret));
}

bool symbols_at(struct module *module, uint64_t address, struct symbol *ret)
{
    return find_at(module, STT_FUNC, address, ret);
}

bool symbols_variable_holding(struct module *module, uint64_t address, struct symbol *ret)
{
    return find_at(module, STT_OBJECT, address, ret);
}

bool symbols_variable_at(struct module *module, uint64_t address, struct symbol *ret)
{
    return symbols_variable_holding(module, address, ret) && ret->address == address;
}

/** Returns whether the table has any entry. */
static bool visit_symbols(struct module *module, enum table_kind kind, int type,
                          void (*visit)(const struct symbol *, void *), void *context)
{
    MODULE_READING(module, kind == TABLE_IN_DEBUG_FILE ? MODULE_DEBUG : MODULE_FILE, false);
    const struct symbol_table *table = table_for(module, kind);
    for (size_t i = 0; i < table->count; i++) {
        const Elf64_Sym *entry = &table->entries[i];
        if (entry->st_size &&
            (type == STT_FUNC ? symbol_table_is_function(table, entry)
                              : ELF64_ST_TYPE(entry->st_info) == type && entry->st_shndx &&
                                    entry->st_name < table->names_size)) {
            struct symbol symbol = symbol_of(module, table, entry);
            visit(&symbol, context);
        }
    }
    return table->count;
}

void symbols_each_function(struct module *module, void (*visit)(const struct symbol *, void *),
                           void *context)
{
    if (!visit_symbols(module, TABLE_OWN, STT_FUNC, visit, context) && module->debug_elf)
        visit_symbols(module, TABLE_IN_DEBUG_FILE, STT_FUNC, visit, context);
}

void symbols_each_variable(struct module *module, void (*visit)(const struct symbol *, void *),
                           void *context)
{
    if (!visit_symbols(module, TABLE_OWN, STT_OBJECT, visit, context) &&
        !(module->debug_elf &&
          visit_symbols(module, TABLE_IN_DEBUG_FILE, STT_OBJECT, visit, context)))
        visit_symbols(module, TABLE_EXPORTED, STT_OBJECT, visit, context);
}
