#include "unwinder/image/debug_file.h"

#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "unwinder/support/quarantine.h"
#include "unwinder/support/text.h"
#include "unwinder/target/files.h"

static bool download_allowed;

struct identity {
    const void *build_id;
    ssize_t build_id_size;
    GElf_Word crc; // from the debuglink
};

void debug_file_allow_download(bool allowed)
{
    const char *urls = secure_getenv("DEBUGINFOD_URLS");
    download_allowed = allowed && urls && *urls;
}

bool debug_file_may_download(void)
{
    return download_allowed;
}

static bool has_identity(Elf *elf, const struct identity *wanted)
{
    if (wanted->build_id_size > 0) {
        const void *found;
        return dwelf_elf_gnu_build_id(elf, &found) == wanted->build_id_size &&
               memcmp(found, wanted->build_id, wanted->build_id_size) == 0;
    }
    size_t size;
    const Bytef *contents = (const Bytef *)elf_rawfile(elf, &size);
    return contents && crc32_z(0, contents, size) == wanted->crc;
}

static Elf *accept_file(struct module *module, int fd, const char *path,
                        const struct identity *wanted)
{
    if (fd < 0)
        return NULL;
    module->debug_path = arena_strdup(module->arena, path);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    // ELF_C_FDREAD: libelf is done with the descriptor.
    if (elf && (elf_cntl(elf, ELF_C_FDREAD) != 0 || !has_identity(elf, wanted))) {
        elf_end(elf);
        elf = NULL;
    }
    close(fd);
    if (!elf)
        module_warn(module, "%s is not used: it is damaged, or is not the debug file of %s", path,
                    module->path);
    return elf;
}

static Elf *try_path(struct module *module, const char *path, const struct identity *wanted)
{
    return accept_file(module, files_open_regular(path), path, wanted);
}

static Elf *search_root(struct module *module, const char *root, const char *link,
                        const struct identity *wanted)
{
    struct arena *arena = &module->target->arena;
    Elf *elf = NULL;
    if (wanted->build_id_size > 1) {
        AUTO_BUFFER struct buffer path = {0};
        buffer_printf(&path, "%s/usr/lib/debug/.build-id/", root);
        for (ssize_t i = 0; i < wanted->build_id_size; i++)
            buffer_printf(&path, i ? "%02x" : "%02x/", ((const uint8_t *)wanted->build_id)[i]);
        buffer_puts(&path, ".debug");
        elf = try_path(module, path.data, wanted);
    }
    if (elf || !link || strchr(link, '/'))
        return elf;
    const char *folder =
        arena_copy(arena, module->path, text_basename(module->path) - module->path);
    if (strcmp(link, module_name(module)) != 0)
        elf = try_path(module, arena_printf(arena, "%s%s%s", root, folder, link), wanted);
    if (!elf)
        elf = try_path(module, arena_printf(arena, "%s%s.debug/%s", root, folder, link), wanted);
    if (!elf)
        elf = try_path(module, arena_printf(arena, "%s/usr/lib/debug%s%s", root, folder, link),
                       wanted);
    return elf;
}

/** libdebuginfod brings in curl, so it is loaded only for those who have set it up. */
static Elf *download(struct module *module, const struct identity *wanted)
{
    if (!download_allowed || wanted->build_id_size <= 0)
        return NULL;
    void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY);
    if (!library) {
        module_warn(module, "DEBUGINFOD_URLS is set, but libdebuginfod.so.1 is missing");
        return NULL;
    }
    void *(*begin)(void) = dlsym(library, "debuginfod_begin");
    int (*find)(void *, const void *, int, char **) = dlsym(library, "debuginfod_find_debuginfo");
    void (*end)(void *) = dlsym(library, "debuginfod_end");
    void *client = begin && find && end ? begin() : NULL;
    if (!client)
        return NULL;
    AUTO_FREE char *path = NULL;
    quarantine_pause();
    int fd = find(client, wanted->build_id, (int)wanted->build_id_size, &path);
    quarantine_resume();
    end(client);
    return accept_file(module, fd, path, wanted);
}

Elf *debug_file_open(struct module *module)
{
    struct target *target = module->target;
    if (!module->path || module->path[0] != '/')
        return NULL;
    struct identity wanted = {0};
    wanted.build_id_size = dwelf_elf_gnu_build_id(module->elf, &wanted.build_id);
    const char *link = dwelf_elf_gnu_debuglink(module->elf, &wanted.crc);

    Elf *elf = NULL;
    if (target->paths.sysroot)
        elf = search_root(module, target->paths.sysroot, link, &wanted);
    if (!elf)
        elf = search_root(module, "", link, &wanted);
    if (!elf && target->is_local_process)
        elf = search_root(module, arena_printf(&target->arena, "/proc/%d/root", target->pid), link,
                          &wanted);
    return elf ? elf : download(module, &wanted);
}
