#include "doctor/libraries.h"

#include <elf.h>
#include <gelf.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "unwinder/image/environment.h"
#include "unwinder/support/text.h"
#include "unwinder/target/elf_headers.h"
#include "unwinder/target/files.h"

enum {
    MAX_CACHE_SIZE = 16 << 20,
    MAX_VERSION_DISTANCE = 64,
    MAX_LINKS = 8,
    MAX_SEARCHED = 256 << 20
};

const char *libraries_version_in(struct arena *arena, const char *text)
{
    for (const char *at = text; *at; at++) {
        size_t major = strspn(at, "0123456789"), size = strspn(at, "0123456789.");
        while (size && at[size - 1] == '.')
            size--;
        if (major >= 3 && major <= 4 && size > major + 1)
            return arena_copy(arena, at, size);
        at += major ? major - 1 : 0;
    }
    return NULL;
}

/** A renamed copy of the driver still has its version, in the names of the libraries that it uses.
 */
static const char *version_inside(struct arena *arena, const char *path)
{
    static const char *const marks[] = {"nvidia-application-profiles-", "libnvidia-gpucomp.so.",
                                        "libnvidia-fatbinaryloader.so."};
    AUTO_FD int fd = files_open_regular(path);
    size_t size = fd >= 0 ? MIN(MAX(lseek(fd, 0, SEEK_END), 0), MAX_SEARCHED) : 0;
    const char *image = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0), *version = NULL;
    if (image == MAP_FAILED)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(marks) && !version; i++)
        for (const char *at = image;
             !version && (at = memmem(at, image + size - at, marks[i], strlen(marks[i]))); at++)
            version = libraries_version_in(
                arena, arena_copy(arena, at, MIN(image + size - at, MAX_VERSION_DISTANCE)));
    munmap((void *)image, size);
    return version;
}

static const char *folder_of(struct arena *arena, const char *path)
{
    return strchr(path, '/') ? arena_copy(arena, path, text_basename(path) - path - 1) : ".";
}

/** By hand, as an absolute link means a place in the subject's file system and not in ours. */
static const char *follow_links(const struct subject *subject, const char *path)
{
    char link[PATH_MAX];
    ssize_t size;
    for (int i = 0; i < MAX_LINKS &&
                    (size = readlink(subject_path(subject, path), link, sizeof(link) - 1)) > 0;
         i++) {
        link[size] = '\0';
        path = *link == '/'
                   ? arena_strdup(subject->arena, link)
                   : arena_printf(subject->arena, "%s/%s", folder_of(subject->arena, path), link);
    }
    return path;
}

static void add(const struct subject *subject, const char *path, struct libraries *libraries)
{
    struct stat status, other;
    bool exists = stat(subject_path(subject, path), &status) == 0;
    vector_each (known, &libraries->list)
        if (strcmp(known->path, path) == 0 ||
            (exists && stat(subject_path(subject, known->path), &other) == 0 &&
             other.st_dev == status.st_dev && other.st_ino == status.st_ino))
            return;
    const char *version = libraries_version_in(subject->arena, text_basename(path));
    *vector_push(subject->arena, &libraries->list) = (struct library){
        path, version ? version : version_inside(subject->arena, subject_path(subject, path))};
}

void libraries_mapped(const struct subject *subject, const char *prefix, struct libraries *ret)
{
    vector_each (mapping, &subject->process->mappings)
        if (mapping->path && text_starts_with(text_basename(mapping->path), prefix))
            add(subject, mapping->path, ret);
}

/** The loader passes over a library for another processor. */
static void add_if_there(const struct subject *subject, const char *path,
                         struct libraries *libraries)
{
    uint8_t head[sizeof(Elf64_Ehdr)];
    path = follow_links(subject, path);
    AUTO_FD int fd = files_open_regular(subject_path(subject, path));
    if (fd >= 0 &&
        !(pread(fd, head, sizeof(head), 0) == sizeof(head) && memcmp(head, ELFMAG, SELFMAG) == 0 &&
          elf_headers_arch(cursor_over(head, sizeof(head))) != subject->process->arch))
        add(subject, path, libraries);
}

static void search_list(const struct subject *subject, const char *list, const char *origin,
                        const char *name, struct libraries *ret)
{
    char *rest = list && *list ? arena_strdup(subject->arena, list) : NULL;
    for (const char *folder; (folder = strsep(&rest, ":;"));) {
        size_t mark = text_starts_with(folder, "$ORIGIN")     ? strlen("$ORIGIN")
                      : text_starts_with(folder, "${ORIGIN}") ? strlen("${ORIGIN}")
                                                              : 0;
        add_if_there(subject,
                     arena_printf(subject->arena, "%s%s/%s", mark ? origin : "",
                                  *folder ? folder + mark : ".", name),
                     ret);
    }
}

/** The file's DT_RPATH or DT_RUNPATH. */
static void search_own_list(const struct subject *subject, const char *path, int64_t tag,
                            const char *name, struct libraries *ret)
{
    AUTO_FD int fd = path ? files_open_regular(subject_path(subject, path)) : -1;
    Elf *elf =
        fd >= 0 && elf_version(EV_CURRENT) != EV_NONE ? elf_begin(fd, ELF_C_READ_MMAP, NULL) : NULL;
    Elf_Scn *section = elf ? module_find_section(elf, ".dynamic") : NULL;
    GElf_Shdr header;
    GElf_Dyn entry;
    for (int i = 0; section && gelf_getshdr(section, &header) &&
                    gelf_getdyn(elf_getdata(section, NULL), i, &entry);
         i++)
        if (entry.d_tag == tag)
            search_list(subject, elf_strptr(elf, header.sh_link, entry.d_un.d_val),
                        folder_of(subject->arena, path), name, ret);
    elf_end(elf);
}

static void search_cache(const struct subject *subject, const char *name, struct libraries *ret)
{
    AUTO_BUFFER struct buffer cache = {0};
    buffer_read_file(&cache, subject_path(subject, "/etc/ld.so.cache"), MAX_CACHE_SIZE);
    for (size_t at = 0; at < cache.size; at += strlen(cache.data + at) + 1)
        if (cache.data[at] == '/' && strcmp(text_basename(cache.data + at), name) == 0)
            add_if_there(subject, arena_strdup(subject->arena, cache.data + at), ret);
}

void libraries_on_path(const struct subject *subject, const char *name, const char *opener,
                       struct libraries *ret)
{
    char program[PATH_MAX] = {0};
    bool has_program =
        subject->pid && readlink(arena_printf(subject->arena, "%s/exe", subject->folder), program,
                                 sizeof(program) - 1) > 0;
    search_own_list(subject, opener, DT_RPATH, name, ret);
    search_own_list(subject, has_program ? program : NULL, DT_RPATH, name, ret);
    search_list(subject, environment_at_start(subject->process, "LD_LIBRARY_PATH"),
                folder_of(subject->arena, program), name, ret);
    search_own_list(subject, opener, DT_RUNPATH, name, ret);
    search_cache(subject, name, ret);
    const char *processor = subject->process->arch->name;
    search_list(
        subject,
        arena_printf(subject->arena,
                     "/lib/%s-linux-gnu:/usr/lib/%s-linux-gnu:/lib64:/usr/lib64:/lib:/usr/lib",
                     processor, processor),
        "", name, ret);
}
