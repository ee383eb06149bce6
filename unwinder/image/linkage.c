#include "unwinder/image/linkage.h"

#include <sys/param.h>

#include "unwinder/image/dynamic.h"
#include "unwinder/image/symbols.h"
#include "unwinder/support/text.h"

enum { MAX_TABLE_SIZE = 64 << 20, MAX_NEEDED = 256 };

static const char *search_relocations(struct module *module, uint64_t table_tag, uint64_t size_tag,
                                      uint64_t table_entry)
{
    struct target *target = module->target;
    uint64_t table = dynamic_address(module, table_tag), size = dynamic_entry(module, size_tag),
             place;
    for (uint64_t at = 0;
         at < size && at < MAX_TABLE_SIZE && target_read_integer(target, table + at, 8, &place);
         at += sizeof(Elf64_Rela)) {
        if (module->bias + place != table_entry)
            continue;
        uint64_t index = ELF64_R_SYM(target_pointer(target, table + at + 8)), name;
        uint64_t symbol = dynamic_address(module, DT_SYMTAB) + index * sizeof(Elf64_Sym);
        return index && target_read_integer(target, symbol, 4, &name) ? dynamic_string(module, name)
                                                                      : NULL;
    }
    return NULL;
}

const char *linkage_symbol_of_table_entry(struct module *module, uint64_t table_entry)
{
    const char *name = search_relocations(module, DT_JMPREL, DT_PLTRELSZ, table_entry);
    return name ? name : search_relocations(module, DT_RELA, DT_RELASZ, table_entry);
}

const char *linkage_displaced_variable(struct module *module, const char *prefix,
                                       const char *suffix, uint64_t *ret)
{
    struct target *target = module->target;
    uint64_t table = dynamic_address(module, DT_RELA), symbols = dynamic_address(module, DT_SYMTAB),
             size = MIN(dynamic_entry(module, DT_RELASZ), MAX_TABLE_SIZE);
    Elf64_Rela relocation;
    Elf64_Sym symbol;
    for (uint64_t at = 0;
         at < size && target_read(target, table + at, &relocation, sizeof(relocation));
         at += sizeof(relocation)) {
        uint64_t index = ELF64_R_SYM(relocation.r_info);
        if (!index ||
            !target_read(target, symbols + index * sizeof(symbol), &symbol, sizeof(symbol)) ||
            ELF64_ST_BIND(symbol.st_info) != STB_GNU_UNIQUE || symbol.st_shndx == SHN_UNDEF)
            continue;
        *ret = target_pointer(target, module->bias + relocation.r_offset);
        const char *name = *ret - module->start < module->end - module->start
                               ? NULL
                               : dynamic_string(module, symbol.st_name);
        if (name && text_starts_with(name, prefix) && text_ends_with(name, suffix))
            return name;
    }
    return NULL;
}

static struct module *library_called(struct modules *modules, const char *name)
{
    vector_each (mapping, &modules->target->mappings) {
        struct module *module = modules_starting_at(modules, mapping);
        if (module && dynamic_is_called(module, name))
            return module;
    }
    return NULL;
}

struct module *linkage_provider(struct modules *modules, struct module *module, const char *symbol,
                                const struct module *unless)
{
    struct module *scope[MAX_NEEDED] = {module};
    size_t count = 1;
    for (size_t done = 0; done < count; done++) {
        const char *name;
        for (size_t index = 0;
             count < MAX_NEEDED && (name = dynamic_next_needed(scope[done], &index));) {
            struct module *library = library_called(modules, name);
            if (library == unless)
                return NULL;
            size_t known = 0;
            while (known < count && scope[known] != library)
                known++;
            if (library && known == count)
                scope[count++] = library;
        }
    }
    struct symbol found;
    for (size_t i = 0; i < count; i++)
        if (symbols_find_exported(scope[i], symbol, &found))
            return found.is_weak ? NULL : scope[i];
    return NULL;
}
