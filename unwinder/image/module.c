#include "unwinder/image/module.h"

#include <elf.h>
#include <fcntl.h>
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

struct module *module_create(struct target *target, struct arena *arena,
                             const struct mapping *first)
{
    uint8_t head[TARGET_PAGE_SIZE];
    if (!target_read(target, first->start, head, sizeof(head)))
        return NULL;
    struct module module = {.target = target, .arena = arena, .start = first->start};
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
    if (module.end <= module.start)
        return NULL;
    const char *path = first->start == target->vdso ? "[vdso]" : first->path;
    module.path = arena_strdup(arena, path);
    module.key = path ? address_map_text(path) : module.start;
    module.segments.items =
        arena_copy(arena, module.segments.items, module.segments.count * sizeof(segment));
    module.segments.capacity = module.segments.count;
    return arena_copy(arena, &module, sizeof(module));
}

void module_warn(struct module *module, const char *format, ...)
{
    AUTO_FREE char *text = MEMORY_FORMAT(format);
    vector_each (warning, &module->warnings)
        if (strcmp(*warning, text) == 0)
            return;
    *vector_push(module->arena, &module->warnings) = arena_strdup(module->arena, text);
    target_warn(module->target, "%s", text);
}

bool module_is_sound(struct module *module, enum module_part part)
{
    const struct quarantined_file *file = quarantine_find(module->key + MODULE_FILE),
                                  *bad = file ? file : quarantine_find(module->key + part);
    if (!bad)
        return true;
    const char *path = module->path ? module->path : "a JIT object",
               *what = bad->has_stalled ? "took too long (PYFRAMES_TIMEOUT gives more time)"
                                        : "crashed";
    if (file)
        module_warn(module, "%s may be damaged: reading it %s, so its symbols are missing", path,
                    what);
    else
        module_warn(
            module,
            "the debug information of %s, in %s, may be damaged: reading it %s, so it is not used",
            path, *bad->detail ? bad->detail : "that file", what);
    return false;
}

bool module_has_file(struct module *module)
{
    if (module->tried_file)
        return module->file.fd >= 0;
    module->tried_file = true;
    module->file = (struct mapped_file){.fd = -1};
    const struct mapping *first =
        module->jit ? NULL : target_mapping(module->target, module->start);
    if (!first || !first->path)
        return false;
    module->file = files_find(module->target, first);
    module->file.path = module->path;
    module->file.fd = fcntl(module->file.fd, F_DUPFD_CLOEXEC, 0);
    struct stat status;
    if (fstat(module->file.fd, &status) == 0)
        module->file_change_time = status.st_ctim;
    return module->file.fd >= 0;
}

bool module_file_has_changed(const struct module *module)
{
    struct stat status;
    return module->tried_file && fstat(module->file.fd, &status) == 0 &&
           (status.st_ctim.tv_sec != module->file_change_time.tv_sec ||
            status.st_ctim.tv_nsec != module->file_change_time.tv_nsec);
}

void module_warn_damaged(struct module *module, bool in_debug_file, const char *part)
{
    const char *path = in_debug_file && module->debug_elf && module->debug_path ? module->debug_path
                                                                                : module->path;
    if (path)
        module_warn(module, "%s is damaged: the %s of %s cannot be read", path, part,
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
