#include "unwinder/image/module_files.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "unwinder/image/debug_file.h"
#include "unwinder/target/files.h"

enum { MAX_COPIED_SEGMENT = 256 << 20, MAX_EXPANDED_GIB = 2 };
static const uint64_t max_image_size = 16UL << 30;

void module_close(struct module *module)
{
    if (module->tried_file)
        memory_close_fd(&module->file.fd);
    if (module->cfi)
        dwarf_cfi_end(module->cfi);
    dwarf_end(module->dwarf);
    elf_end(module->debug_elf);
    elf_end(module->elf);
    if (module->image)
        munmap(module->image, module->image_size);
}

/** The first segment has the dynamic symbols; the others that matter are named by a header. */
static bool is_worth_copying(const struct module *module, const struct elf_segment *load)
{
    vector_each (other, &module->segments)
        if (other->type == PT_GNU_EH_FRAME && other->address - load->address < load->file_size)
            return true;
    return load->offset == 0;
}

static Elf *copy_from_memory(struct module *module)
{
    uint64_t size = 0;
    vector_each (segment, &module->segments) {
        if (segment->offset > max_image_size || segment->file_size > max_image_size)
            return NULL;
        size = MAX(size, segment->offset + segment->file_size);
    }
    char *image = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (size < sizeof(Elf64_Ehdr) || image == MAP_FAILED)
        return NULL;
    module->image = image;
    module->image_size = size;
    vector_each (segment, &module->segments) {
        if (segment->type != PT_LOAD || !is_worth_copying(module, segment))
            continue;
        size_t wanted = MIN(segment->file_size, MAX_COPIED_SEGMENT);
        // Give up unless all of it can be read: a table with holes would look valid, and be wrong.
        if (!target_read(module->target, module->bias + segment->address, image + segment->offset,
                         wanted))
            return NULL;
    }
    // Section headers are not loaded.
    memset(image + offsetof(Elf64_Ehdr, e_shoff), 0, sizeof(Elf64_Off));
    memset(image + offsetof(Elf64_Ehdr, e_shnum), 0, 2 * sizeof(Elf64_Half));
    return elf_memory(image, size);
}

Elf *module_elf(struct module *module)
{
    if (module->tried_elf)
        return module->elf;
    MODULE_READING(module, MODULE_FILE, NULL);
    module->tried_elf = true;
    elf_version(EV_CURRENT);
    if (module_has_file(module)) {
        module->elf = elf_begin(module->file.fd, ELF_C_READ_MMAP, NULL);
        size_t sections = 0;
        if (!module->elf || elf_getshdrnum(module->elf, &sections) != 0 || !sections)
            module_warn(module, "%s has no readable sections: symbols may be missing",
                        module->path);
        return module->elf;
    }
    module->elf = copy_from_memory(module);
    if (module->file.path && (module->file.differs || !module->elf))
        module_warn(module, "%s", files_explain_unusable(module->target, &module->file));
    return module->elf;
}

Elf *module_debug_elf(struct module *module)
{
    // A search that failed while downloads were off is made once more when they are on.
    int effort = 1 + debug_file_may_download();
    MODULE_READING(module, MODULE_DEBUG, NULL);
    if (module->debug_elf || module->jit || module->debug_search_effort >= effort)
        return module->debug_elf;
    module->debug_search_effort = effort;
    Elf *elf = module_elf(module);
    if (elf && !module_find_section(elf, ".debug_info"))
        module->debug_elf = debug_file_open(module);
    return module->debug_elf;
}

static uint64_t expanded_size(Elf *elf)
{
    uint64_t size = 0;
    GElf_Chdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getchdr(section, &header))
            size += MIN(header.ch_size, max_image_size);
    return size;
}

Dwarf *module_dwarf(struct module *module)
{
    MODULE_READING(module, MODULE_DEBUG, NULL);
    Elf *elf = module_debug_elf(module) ? module->debug_elf : module_elf(module);
    if (elf == module->dwarf_source)
        return module->dwarf;
    module->dwarf_source = elf;
    if (expanded_size(elf) >> 30 >= MAX_EXPANDED_GIB) {
        module_warn(module,
                    "the debug information of %s is not used: it expands past the limit of %d GiB",
                    module_name(module), MAX_EXPANDED_GIB);
    } else if (module_find_section(elf, ".debug_info")) {
        module->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
        if (!module->dwarf && module->path)
            module_warn(module, "the debug information of %s cannot be read: %s", module->path,
                        dwarf_errmsg(-1));
    }
    return module->dwarf;
}

Dwarf_CFI *module_cfi(struct module *module)
{
    MODULE_READING(module, MODULE_FILE, NULL);
    if (!module->tried_cfi) {
        module->tried_cfi = true;
        module->cfi = module_elf(module) ? dwarf_getcfi_elf(module->elf) : NULL;
    }
    return module->cfi;
}

bool module_has_section_type(struct module *module, GElf_Word type)
{
    MODULE_READING(module, MODULE_FILE, false);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(module_elf(module), section));)
        if (gelf_getshdr(section, &header) && header.sh_type == type)
            return true;
    return false;
}

struct cursor module_file_bytes(struct module *module, uint64_t address)
{
    size_t size;
    const char *file = elf_rawfile(module_elf(module), &size);
    vector_each (segment, &module->segments) {
        uint64_t into = address - segment->address;
        if (file && segment->type == PT_LOAD && into < segment->file_size &&
            segment->offset <= size && segment->file_size <= size - segment->offset)
            return cursor_over(file + segment->offset + into, segment->file_size - into);
    }
    return cursor_over(NULL, 0);
}
