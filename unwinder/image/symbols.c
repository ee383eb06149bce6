#include "unwinder/image/symbols.h"
#include "unwinder/image/dynamic.h"
#include "unwinder/image/guard.h"
#include "unwinder/image/module_files.h"

#include <stdalign.h>
#include <string.h>
#ifdef HAVE_LIBIBERTY_DEMANGLE_H
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

enum { MAX_DEMANGLED_SIZE = 16384 };

struct table {
    Elf_Data *symbols;
    size_t count;
    const char *names;
    size_t names_size;
};

static struct table table_of(Elf_Data *symbols, const Elf_Data *names)
{
    if (!symbols || !names || !names->d_buf)
        return (struct table){0};
    // Cut at the last NUL, so that every name ends inside the table.
    const char *last = memrchr(names->d_buf, '\0', names->d_size);
    return (struct table){symbols, symbols->d_size / sizeof(Elf64_Sym), names->d_buf,
                          last ? last - (const char *)names->d_buf : 0};
}

static struct table section_table(struct module *module, Elf *elf, GElf_Word type)
{
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_type != type)
            continue;
        struct table table = table_of(elf_getdata(section, NULL),
                                      elf_getdata(elf_getscn(elf, header.sh_link), NULL));
        // Every table starts with an entry of zeros.
        if (table.count && table.symbols->d_buf &&
            (uintptr_t)table.symbols->d_buf % alignof(Elf64_Sym) == 0 && !*table.names &&
            memcmp(table.symbols->d_buf, &(Elf64_Sym){0}, sizeof(Elf64_Sym)) == 0)
            return table;
        module_warn_damaged(module, elf != module->elf, "symbols");
        break;
    }
    return (struct table){0};
}

/** The dynamic symbols of an image without sections. Linkers put their names right after them. */
static struct table loaded_table(struct module *module)
{
    uint64_t symbols = dynamic_address(module, DT_SYMTAB) - module->start;
    uint64_t names = dynamic_address(module, DT_STRTAB) - module->start;
    if (symbols >= names || names > INT32_MAX)
        return (struct table){0};
    return table_of(elf_getdata_rawchunk(module->elf, (int64_t)symbols, names - symbols, ELF_T_SYM),
                    elf_getdata_rawchunk(module->elf, (int64_t)names,
                                         dynamic_entry(module, DT_STRSZ), ELF_T_BYTE));
}

static struct table exported_table(struct module *module)
{
    if (!module_elf(module))
        return (struct table){0};
    struct table table = section_table(module, module->elf, SHT_DYNSYM);
    return table.count ? table : loaded_table(module);
}

static const Elf64_Sym *entries_of(const struct table *table)
{
    return table->count ? table->symbols->d_buf : NULL;
}

static bool is_defined(const struct table *table, const Elf64_Sym *entry)
{
    return entry->st_shndx != SHN_UNDEF && entry->st_name && entry->st_name < table->names_size;
}

static bool is_function(const struct table *table, const Elf64_Sym *entry)
{
    int type = ELF64_ST_TYPE(entry->st_info);
    return (type == STT_FUNC || type == STT_GNU_IFUNC) && is_defined(table, entry);
}

static struct symbol symbol_of(const struct module *module, const struct table *table,
                               const Elf64_Sym *entry)
{
    return (struct symbol){table->names + entry->st_name, module->bias + entry->st_value,
                           entry->st_size, ELF64_ST_BIND(entry->st_info) != STB_GLOBAL};
}

static bool find_in(struct module *module, struct table table, const char *name, struct symbol *ret)
{
    const Elf64_Sym *entries = entries_of(&table);
    for (size_t i = 0; entries && i < table.count; i++) {
        if (is_defined(&table, &entries[i]) &&
            strcmp(table.names + entries[i].st_name, name) == 0) {
            *ret = symbol_of(module, &table, &entries[i]);
            return true;
        }
    }
    return false;
}

bool symbols_find_exported(struct module *module, const char *name, struct symbol *ret)
{
    GUARD(module, GUARD_FILE, false);
    return find_in(module, exported_table(module), name, ret);
}

static bool find_in_debug_file(struct module *module, const char *name, struct symbol *ret)
{
    GUARD(module, GUARD_DEBUG, false);
    return find_in(module, section_table(module, module->debug_elf, SHT_SYMTAB), name, ret);
}

bool symbols_find(struct module *module, const char *name, struct symbol *ret)
{
    GUARD(module, GUARD_FILE, false);
    return symbols_find_exported(module, name, ret) ||
           find_in(module, section_table(module, module->elf, SHT_SYMTAB), name, ret) ||
           find_in_debug_file(module, name, ret);
}

static bool imports(struct module *module, const char *name)
{
    struct table table = exported_table(module);
    const Elf64_Sym *entries = entries_of(&table);
    for (size_t i = 0; entries && i < table.count; i++)
        if (entries[i].st_shndx == SHN_UNDEF && entries[i].st_name < table.names_size &&
            strcmp(table.names + entries[i].st_name, name) == 0)
            return true;
    return false;
}

bool symbols_imports(struct module *module, const char *name)
{
    GUARD(module, GUARD_FILE, false);
    return imports(module, name);
}

/** Of aliases, prefer the public spelling: `malloc` to `__libc_malloc`. */
static bool is_better_alias(const struct symbol *candidate, const struct symbol *best)
{
    if (candidate->size != best->size)
        return candidate->size < best->size;
    return strspn(candidate->name, "_") < strspn(best->name, "_");
}

static bool find_at(struct module *module, struct table table, uint64_t address, struct symbol *ret)
{
    const Elf64_Sym *entries = entries_of(&table);
    bool found = false;
    for (size_t i = 0; entries && i < table.count; i++) {
        const Elf64_Sym *entry = &entries[i];
        if (address - module->bias - entry->st_value >= entry->st_size ||
            !is_function(&table, entry))
            continue;
        struct symbol candidate = symbol_of(module, &table, entry);
        if (!found || is_better_alias(&candidate, ret))
            *ret = candidate;
        found = true;
    }
    return found;
}

static bool find_at_in_debug_file(struct module *module, uint64_t address, struct symbol *ret)
{
    GUARD(module, GUARD_DEBUG, false);
    return find_at(module, section_table(module, module_debug_elf(module), SHT_SYMTAB), address,
                   ret);
}

bool symbols_at(struct module *module, uint64_t address, struct symbol *ret)
{
    GUARD(module, GUARD_FILE, false);
    return find_at(module, exported_table(module), address, ret) ||
           find_at(module, section_table(module, module->elf, SHT_SYMTAB), address, ret) ||
           find_at_in_debug_file(module, address, ret);
}

static bool find_variable(struct module *module, uint64_t address, struct symbol *ret)
{
    const struct table tables[] = {exported_table(module),
                                   section_table(module, module_elf(module), SHT_SYMTAB),
                                   section_table(module, module_debug_elf(module), SHT_SYMTAB)};
    for (const struct table *table = tables; table < tables + COUNT_OF(tables); table++) {
        const Elf64_Sym *entries = entries_of(table);
        for (size_t i = 0; entries && i < table->count; i++) {
            if (module->bias + entries[i].st_value == address &&
                ELF64_ST_TYPE(entries[i].st_info) == STT_OBJECT && is_defined(table, &entries[i])) {
                *ret = symbol_of(module, table, &entries[i]);
                return true;
            }
        }
    }
    return false;
}

bool symbols_variable_at(struct module *module, uint64_t address, struct symbol *ret)
{
    GUARD(module, GUARD_FILE, false);
    return find_variable(module, address, ret);
}

void symbols_each_function(struct module *module, void (*visit)(const struct symbol *, void *),
                           void *context)
{
    struct table table = section_table(module, module_elf(module), SHT_SYMTAB);
    const Elf64_Sym *entries = entries_of(&table);
    for (size_t i = 0; entries && i < table.count; i++) {
        if (entries[i].st_size && is_function(&table, &entries[i])) {
            struct symbol symbol = symbol_of(module, &table, &entries[i]);
            visit(&symbol, context);
        }
    }
}

struct demangling {
    jmp_buf too_long;
    size_t size;
    char text[MAX_DEMANGLED_SIZE];
};

static void add_demangled(const char *text, size_t size, void *context)
{
    struct demangling *demangling = context;
    if (size > sizeof(demangling->text) - demangling->size)
        longjmp(demangling->too_long, 1);
    memcpy(demangling->text + demangling->size, text, size);
    demangling->size += size;
}

/** A short name can stand for a text of any length, so one that grows too long stays as it is. */
static const char *demangle(struct arena *arena, const char *name, int options)
{
    static struct demangling result;
    result.size = 0;
    if (setjmp(result.too_long))
        return arena_strdup(arena, name);
    // Rust's older names are valid C++ ones too, so it goes first.
    if (rust_demangle_callback(name, options, add_demangled, &result))
        return arena_copy(arena, result.text, result.size);
    result.size = 0;
    return cplus_demangle_v3_callback(name, options, add_demangled, &result)
               ? arena_copy(arena, result.text, result.size)
               : arena_strdup(arena, name);
}

const char *symbols_display_name(struct arena *arena, const char *name)
{
    static const char *const suffixes[] = {"@",         ".cold",  ".isra.",      ".constprop.",
                                           ".lto_priv", ".part.", ".localalias", ".llvm."};
    char *plain = arena_strdup(arena, name);
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        char *suffix = strstr(plain, suffixes[i]);
        if (suffix && suffix != plain)
            *suffix = '\0';
    }
    return demangle(arena, plain, DMGL_ANSI);
}

const char *symbols_type_name(struct arena *arena, const char *mangled)
{
    return demangle(arena, mangled, DMGL_TYPES | DMGL_PARAMS | DMGL_ANSI);
}
