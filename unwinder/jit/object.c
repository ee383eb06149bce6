#include "unwinder/jit/object.h"

#include <string.h>
#include <sys/param.h>

#include "unwinder/arch/arch.h"
#include "unwinder/image/module_files.h"

/** A section whose contents lie inside the image. */
static bool section_at(struct module *module, size_t index, GElf_Shdr *ret)
{
    return gelf_getshdr(elf_getscn(module->elf, index), ret) && ret->sh_type != SHT_NOBITS &&
           ret->sh_offset <= module->jit->size &&
           ret->sh_size <= module->jit->size - ret->sh_offset;
}

static Elf_Data *data_at(struct module *module, size_t index)
{
    return elf_getdata(elf_getscn(module->elf, index), NULL);
}

static size_t count_sections(struct module *module)
{
    size_t count;
    return elf_getshdrnum(module->elf, &count) == 0 ? count : 0;
}

struct relocation {
    GElf_Rela entry;
    GElf_Sym symbol;
    const char *name;  // of the symbol; may be NULL
    GElf_Shdr section; // the one that it changes
};

static void each_relocation(struct module *module, void (*visit)(const struct relocation *, void *),
                            void *context)
{
    for (size_t index = 0, count = count_sections(module); index < count; index++) {
        GElf_Shdr table, symbols;
        struct relocation found;
        if (!section_at(module, index, &table) || table.sh_type != SHT_RELA ||
            !section_at(module, table.sh_info, &found.section) ||
            !section_at(module, table.sh_link, &symbols))
            continue;
        Elf_Data *entries = data_at(module, index), *symbol_data = data_at(module, table.sh_link);
        for (int i = 0; gelf_getrela(entries, i, &found.entry); i++) {
            if (gelf_getsym(symbol_data, (int)GELF_R_SYM(found.entry.r_info), &found.symbol) &&
                found.entry.r_offset < found.section.sh_size) {
                found.name = elf_strptr(module->elf, symbols.sh_link, found.symbol.st_name);
                visit(&found, context);
            }
        }
    }
}

struct relocated {
    const struct arch *arch;
    struct buffer *image;
};

static void relocate(const struct relocation *found, void *context)
{
    const struct relocated *object = context;
    const GElf_Shdr *section = &found->section;
    uint64_t offset = found->entry.r_offset, value = found->symbol.st_value + found->entry.r_addend;
    size_t size =
        object->arch->relocate(GELF_R_TYPE(found->entry.r_info), section->sh_addr + offset, &value);
    // Only unwind and debug data: never a table that libelf has already checked.
    bool is_data = section->sh_type == SHT_PROGBITS && !(section->sh_flags & SHF_EXECINSTR);
    if (is_data && size <= section->sh_size - offset)
        buffer_patch_integer(object->image, section->sh_offset + offset, value, size);
}

static void make_symbols_absolute(struct module *module, Elf_Data *symbols)
{
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
        GElf_Shdr home;
        if (gelf_getshdr(elf_getscn(module->elf, symbol.st_shndx), &home)) {
            symbol.st_value += home.sh_addr;
            gelf_update_sym(symbols, i, &symbol);
        }
    }
}

static void prepare_sections(struct module *module)
{
    for (size_t index = 0, count = count_sections(module); index < count; index++) {
        GElf_Shdr section;
        if (!gelf_getshdr(elf_getscn(module->elf, index), &section) ||
            (section.sh_type != SHT_NOBITS && !section_at(module, index, &section)))
            continue;
        if (section.sh_type == SHT_SYMTAB)
            make_symbols_absolute(module, data_at(module, index));
        if (section.sh_type == module->target->arch->unwind_section_type) {
            section.sh_type = SHT_PROGBITS; // as older libdw expects of .eh_frame
            gelf_update_shdr(elf_getscn(module->elf, index), &section);
        }
        if ((section.sh_flags & SHF_EXECINSTR) && section.sh_addr && section.sh_size) {
            module->start = module->end ? MIN(module->start, section.sh_addr) : section.sh_addr;
            module->end = MAX(module->end, section.sh_addr + section.sh_size);
        }
    }
}

static bool prepare(struct module *module, struct buffer *image)
{
    MODULE_READING(module, MODULE_FILE, false);
    GElf_Ehdr header;
    module->elf = elf_memory(image->data, image->size);
    if (!gelf_getehdr(module->elf, &header) || header.e_type != ET_REL)
        return false;
    prepare_sections(module);
    each_relocation(module, relocate, &(struct relocated){module->target->arch, image});
    return true;
}

struct module *jit_object_open(struct target *target, const void *image, size_t size)
{
    struct arena *arena = &target->arena;
    if (elf_headers_arch(cursor_over(image, size)) != target->arch)
        return NULL;
    struct module *module = arena_alloc(arena, sizeof(*module));
    module->target = target;
    module->arena = arena;
    module->jit = arena_alloc(arena, sizeof(*module->jit));
    *module->jit =
        (struct jit_object){arena_copy(arena, image, size), size, address_map_hash(image, size)};
    module->key = module->jit->hash;
    struct buffer copy = {.data = arena_copy(arena, image, size), .size = size};
    elf_version(EV_CURRENT);
    module->tried_elf = true;
    if (prepare(module, &copy))
        return module;
    module_close(module);
    return NULL;
}

struct place_visitor {
    jit_place_visitor *visit;
    void *context;
};

static void visit_place(const struct relocation *found, void *context)
{
    const struct place_visitor *visitor = context;
    if (found->section.sh_flags & SHF_EXECINSTR)
        visitor->visit(found->section.sh_addr + found->entry.r_offset,
                       found->name ? found->name : "", visitor->context);
}

void jit_object_each_linked_place(struct module *module, jit_place_visitor *visit, void *context)
{
    MODULE_READING(module, MODULE_FILE, );
    each_relocation(module, visit_place, &(struct place_visitor){visit, context});
}

const void *jit_object_code(struct module *module, uint64_t address, size_t size)
{
    for (size_t index = 0, count = count_sections(module); index < count; index++) {
        GElf_Shdr section;
        if (section_at(module, index, &section) && (section.sh_flags & SHF_EXECINSTR) &&
            size <= section.sh_size && address - section.sh_addr <= section.sh_size - size)
            return module->jit->original + section.sh_offset + (address - section.sh_addr);
    }
    return NULL;
}

static void rename_functions(struct module *module, size_t index, const GElf_Shdr *table,
                             jit_namer *namer, void *context, struct buffer *image)
{
    GElf_Ehdr header;
    GElf_Shdr names;
    if (!gelf_getehdr(module->elf, &header) || !section_at(module, table->sh_link, &names))
        return;
    // A longer copy of the string table goes at the end of the file.
    size_t start = image->size;
    buffer_append(image, module->jit->original + names.sh_offset, names.sh_size);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data_at(module, index), i, &symbol); i++) {
        const char *mangled = elf_strptr(module->elf, table->sh_link, symbol.st_name);
        const char *name = GELF_ST_TYPE(symbol.st_info) == STT_FUNC && mangled
                               ? namer(module, mangled, context)
                               : NULL;
        if (!name)
            continue;
        buffer_patch_integer(image, table->sh_offset + i * sizeof(Elf64_Sym), image->size - start,
                             4);
        // As one C++ identifier: gdb takes a plain name with a dot in it for Ada's.
        buffer_printf(image, "_Z%zu%s", strlen(name), name);
        buffer_putc(image, '\0');
    }
    size_t names_header = header.e_shoff + table->sh_link * sizeof(Elf64_Shdr);
    if (names_header < start && start - names_header >= sizeof(Elf64_Shdr)) {
        buffer_patch_integer(image, names_header + offsetof(Elf64_Shdr, sh_offset), start, 8);
        buffer_patch_integer(image, names_header + offsetof(Elf64_Shdr, sh_size),
                             image->size - start, 8);
    }
}

void jit_object_write_readable(struct module *module, jit_namer *namer, void *context,
                               struct buffer *ret)
{
    buffer_append(ret, module->jit->original, module->jit->size);
    for (size_t index = 0, count = count_sections(module); index < count; index++) {
        GElf_Shdr section;
        if (section_at(module, index, &section) && section.sh_type == SHT_SYMTAB) {
            rename_functions(module, index, &section, namer, context, ret);
            return;
        }
    }
}
