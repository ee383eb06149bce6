#include "unwinder/image/module.h"

#include <elf.h>
#include <string.h>
#include <sys/param.h>

#include "unwinder/support/text.h"
#include "unwinder/target/files.h"

/** A loaded file has each segment in its place. One that was only mmap()ed, as libffi does, not. */
static bool is_in_place(const struct module *module, const struct elf_segment *segment)
{
    uint64_t address = module->bias + segment->address;
    const struct mapping *mapping = target_mapping(module->target, address);
    if (!segment->file_size)
        return true;
    return mapping &&
           (!mapping->path || mapping->offset + address - mapping->start == segment->offset);
}

struct module *module_create(struct target *target, const struct mapping *first)
{
    uint8_t head[TARGET_PAGE_SIZE];
    if (!target_read(target, first->start, head, sizeof(head)))
        return NULL;
    struct module module = {.target = target, .first_mapping = first, .start = first->start};
    module.path = first->start == target->vdso ? "[vdso]" : first->path;
    struct elf_segment segment;
    for (size_t i = 0; elf_headers_segment(cursor_over(head, sizeof(head)), i, &segment); i++) {
        if (segment.type == PT_LOAD) {
            if (!module.end)
                module.bias = first->start - (segment.address - segment.offset);
            if (!is_in_place(&module, &segment))
                return NULL;
            module.end = MAX(module.end, module.bias + segment.address + segment.memory_size);
        }
        *vector_push(&target->arena, &module.segments) = segment;
    }
    return module.end > module.start ? arena_copy(&target->arena, &module, sizeof(module)) : NULL;
}

bool module_has_file(struct module *module)
{
    return module->first_mapping && module->first_mapping->path &&
           files_find(module->target, module->first_mapping).fd >= 0;
}

void module_warn_damaged(struct module *module, bool in_debug_file, const char *part)
{
    const char *path = in_debug_file && module->debug_elf && module->debug_path ? module->debug_path
                                                                                : module->path;
    if (path)
        target_warn(module->target, "%s is damaged: the %s of %s cannot be read", path, part,
                    module_name(module));
}

const char *module_name(const struct module *module)
{
    return module && module->path ? text_basename(module->path) : "";
}

Elf_Scn *module_find_section(Elf *elf, const char *name)
{
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
            continue;
        const char *found = elf_strptr(elf, names, header.sh_name);
        if (found && strcmp(found, name) == 0)
            return section;
    }
    return NULL;
}

bool module_has_constant(Elf *elf, const char *text)
{
    Elf_Data *data = elf_getdata(module_find_section(elf, ".rodata"), NULL);
    return data && data->d_buf && memmem(data->d_buf, data->d_size, text, strlen(text));
}
