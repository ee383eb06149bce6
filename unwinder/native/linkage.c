#include "unwinder/native/linkage.h"

#include <string.h>
#include <sys/param.h>

#include "unwinder/native/recover.h"
#include "unwinder/native/symbols.h"
#include "unwinder/support/text.h"

enum { MAX_ENTRIES = 4096, MAX_NAME_SIZE = 4096, MAX_TABLE_SIZE = 64 << 20, MAX_NEEDED = 256 };

/** The next entry with this tag, from number `*index` on. */
static bool next_entry(struct module *module, uint64_t tag, size_t *index, uint64_t *ret)
{
    vector_each (segment, &module->segments) {
        while (segment->type == PT_DYNAMIC && *index < MAX_ENTRIES &&
               *index * sizeof(Elf64_Dyn) < segment->file_size) {
            uint64_t entry = module->bias + segment->address + (*index)++ * sizeof(Elf64_Dyn);
            if (target_pointer(module->target, entry) == tag)
                return target_read_integer(module->target, entry + 8, 8, ret);
        }
    }
    return false;
}

uint64_t linkage_entry(struct module *module, uint64_t tag)
{
    uint64_t value;
    return next_entry(module, tag, &(size_t){0}, &value) ? value : 0;
}

uint64_t linkage_address(struct module *module, uint64_t tag)
{
    uint64_t address = linkage_entry(module, tag);
    // glibc relocates these entries in place; the vDSO's and musl's stay as they are.
    return address && address < module->start ? address + module->bias : address;
}

static const char *string_at(struct module *module, uint64_t offset)
{
    return target_string(module->target, linkage_address(module, DT_STRTAB) + offset,
                         MAX_NAME_SIZE);
}

const char *linkage_soname(struct module *module)
{
    if (!module->soname) {
        uint64_t offset = linkage_entry(module, DT_SONAME);
        const char *soname = offset ? string_at(module, offset) : NULL;
        module->soname = soname ? soname : "";
    }
    return module->soname;
}

bool linkage_is_called(struct module *module, const char *name)
{
    return strcmp(module_name(module), name) == 0 || strcmp(linkage_soname(module), name) == 0;
}

static const char *next_needed(struct module *module, size_t *index)
{
    uint64_t offset;
    return next_entry(module, DT_NEEDED, index, &offset) ? string_at(module, offset) : NULL;
}

bool linkage_needs(struct module *module, struct module *library)
{
    const char *name;
    for (size_t index = 0; (name = next_needed(module, &index));)
        if (linkage_is_called(library, name))
            return true;
    return false;
}

uint64_t linkage_slot_of_call(struct target *target, uint64_t return_address)
{
    struct instruction step;
    if (!recover_call_before(target, return_address, &step))
        return 0;
    if (!step.destination)
        return step.global;
    // A stub may have a landing pad before its jump.
    uint64_t at = step.destination;
    for (int i = 0; i < 2 && recover_instruction_at(target, at, &step); i++, at += step.size)
        if (step.kind == INSTRUCTION_JUMP)
            return step.global;
    return 0;
}

static const char *search_relocations(struct module *module, uint64_t table_tag, uint64_t size_tag,
                                      uint64_t slot)
{
    struct target *target = module->target;
    uint64_t table = linkage_address(module, table_tag), size = linkage_entry(module, size_tag),
             place;
    for (uint64_t at = 0;
         at < size && at < MAX_TABLE_SIZE && target_read_integer(target, table + at, 8, &place);
         at += sizeof(Elf64_Rela)) {
        if (module->bias + place != slot)
            continue;
        uint64_t index = ELF64_R_SYM(target_pointer(target, table + at + 8)), name;
        uint64_t symbol = linkage_address(module, DT_SYMTAB) + index * sizeof(Elf64_Sym);
        return index && target_read_integer(target, symbol, 4, &name) ? string_at(module, name)
                                                                      : NULL;
    }
    return NULL;
}

const char *linkage_symbol_of_slot(struct module *module, uint64_t slot)
{
    const char *name = search_relocations(module, DT_JMPREL, DT_PLTRELSZ, slot);
    return name ? name : search_relocations(module, DT_RELA, DT_RELASZ, slot);
}

const char *linkage_displaced_variable(struct module *module, const char *prefix,
                                       const char *suffix, uint64_t *ret)
{
    struct target *target = module->target;
    uint64_t table = linkage_address(module, DT_RELA), symbols = linkage_address(module, DT_SYMTAB),
             size = MIN(linkage_entry(module, DT_RELASZ), MAX_TABLE_SIZE);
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
                               : string_at(module, symbol.st_name);
        if (name && text_starts_with(name, prefix) && text_ends_with(name, suffix))
            return name;
    }
    return NULL;
}

static struct module *library_called(struct modules *modules, const char *name)
{
    vector_each (mapping, &modules->target->mappings) {
        struct module *module = modules_starting_at(modules, mapping);
        if (module && linkage_is_called(module, name))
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
        for (size_t index = 0; count < MAX_NEEDED && (name = next_needed(scope[done], &index));) {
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
