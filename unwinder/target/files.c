#include "unwinder/target/files.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "unwinder/target/elf_headers.h"

enum { MAX_MAPPINGS_PER_FILE = 64 };

int files_open_regular(const char *path)
{
    struct stat status;
    if (!path || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return -1;
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

/** The build id in the first bytes of an ELF file; empty if they hold none. */
static struct cursor files_build_id(struct cursor head)
{
    struct elf_segment segment;
    for (size_t i = 0; elf_headers_segment(head, i, &segment); i++) {
        if (segment.type != PT_NOTE)
            continue;
        struct cursor notes = head;
        cursor_take(&notes, segment.offset);
        notes = cursor_over(cursor_take(&notes, segment.file_size), segment.file_size);
        for (struct elf_note note; elf_headers_next_note(&notes, &note);)
            if (note.type == NT_GNU_BUILD_ID && strcmp(note.owner, "GNU") == 0)
                return note.data;
    }
    return cursor_over(NULL, 0);
}

/** Compare build ids; for a file that has none, the headers and whatever shares their page. */
static bool is_same_file(int fd, const uint8_t *mapped)
{
    uint8_t head[TARGET_PAGE_SIZE] = {0};
    if (pread(fd, head, sizeof(head), 0) <= 0)
        return false;
    struct cursor wanted = files_build_id(cursor_over(mapped, TARGET_PAGE_SIZE));
    if (!wanted.left)
        return memcmp(head, mapped, sizeof(head)) == 0;
    struct cursor found = files_build_id(cursor_over(head, sizeof(head)));
    return found.next && wanted.next && found.left == wanted.left &&
           memcmp(found.next, wanted.next, found.left) == 0;
}

static bool is_same_path(const struct mapping *a, const struct mapping *b)
{
    return a->path && b->path && strcmp(a->path, b->path) == 0;
}

static const struct mapping *first_mapping(const struct target *target,
                                           const struct mapping *mapping)
{
    const struct mapping *first = mapping;
    for (int passed = 0; passed < MAX_MAPPINGS_PER_FILE; passed++, first--) {
        if (first->offset == 0 && is_same_path(first, mapping))
            return first;
        if (first == target->mappings.items)
            break;
    }
    return mapping;
}

static bool is_executable(const struct target *target, const struct mapping *mapping)
{
    const struct mapping *entry = target_mapping(target, target->entry);
    return entry && is_same_path(entry, mapping);
}

static size_t list_candidates(struct target *target, const struct mapping *first,
                              const char *ret[static 6])
{
    struct arena *arena = &target->arena;
    size_t count = 0;
    if (target->paths.exe && is_executable(target, first))
        ret[count++] = target->paths.exe;
    if (target->paths.sysroot)
        ret[count++] = arena_printf(arena, "%s%s", target->paths.sysroot, first->path);
    if (target->is_local_process) {
        if (!first->deleted)
            ret[count++] = arena_printf(arena, "/proc/%d/root%s", target->pid, first->path);
        if (is_executable(target, first))
            ret[count++] = arena_printf(arena, "/proc/%d/exe", target->pid);
        ret[count++] = arena_printf(arena, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, target->pid,
                                    first->start, first->end);
    }
    ret[count++] = first->path;
    return count;
}

static struct mapped_file locate(struct target *target, const struct mapping *first)
{
    struct mapped_file file = {.base = first->start, .path = first->path, .fd = -1};
    uint8_t mapped[TARGET_PAGE_SIZE];
    bool can_compare = first->offset == 0 && target->ops->read_page(target, first->start, mapped);
    const char *candidates[6];
    size_t count = list_candidates(target, first, candidates);
    for (size_t i = 0; i < count; i++) {
        bool is_given_exe = candidates[i] == target->paths.exe;
        bool is_namesake = first->deleted && candidates[i] == first->path;
        int fd = is_namesake && !can_compare ? -1 : files_open_regular(candidates[i]);
        if (fd >= 0 && (!can_compare || is_same_file(fd, mapped))) {
            if (!can_compare && is_executable(target, first))
                target_warn(target, "the target's ELF headers cannot be read, so its files are "
                                    "used without a check that they are the same");
            file.fd = fd;
            break;
        }
        if (is_given_exe)
            target_warn(target, "%s is not used: it %s", candidates[i],
                        fd < 0 ? "cannot be opened" : "is not the executable that the target ran");
        if (fd >= 0) {
            file.differs = true;
            close(fd);
        }
    }
    return file;
}

struct mapped_file files_find(struct target *target, const struct mapping *mapping)
{
    const struct mapping *first = first_mapping(target, mapping);
    vector_each (file, &target->files)
        if (file->base == first->start)
            return *file;
    struct mapped_file file = locate(target, first);
    *vector_push(&target->arena, &target->files) = file;
    return file;
}

const char *files_explain_unusable(struct target *target, const struct mapped_file *file)
{
    return arena_printf(
        &target->arena, "%s %s; a copy of the original can be given with --sysroot or --exe",
        file->path,
        file->differs ? "is not used: its build id or headers differ from those of the "
                        "file that the target mapped"
                      : "was not found");
}

/** Where we can reach the regular file that the target knows as `path`, to be freed; or NULL. */
static char *reach(const struct target *target, const char *path, bool takes_ours,
                   struct stat *status)
{
    const char *folder = path[0] != '/' && target->directory ? target->directory : "";
    AUTO_FREE char *own_root = memory_printf("/proc/%d/root", target->pid);
    const char *const places[][2] = {{target->paths.sysroot, folder},
                                     {target->is_local_process ? own_root : NULL, folder},
                                     {takes_ours ? "" : NULL, folder},
                                     {takes_ours ? "" : NULL, ""}};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        char *full = places[i][0] ? memory_printf("%s%s%s%s", places[i][0], places[i][1],
                                                  *places[i][1] ? "/" : "", path)
                                  : NULL;
        if (full && stat(full, status) == 0 && S_ISREG(status->st_mode))
            return full;
        free(full);
    }
    return NULL;
}

bool files_stat(const struct target *target, const char *path, struct stat *ret)
{
    AUTO_FREE char *full = reach(target, path, !target->paths.sysroot, ret);
    return full;
}

bool files_read(const struct target *target, const char *path, size_t limit, struct buffer *ret)
{
    struct stat status;
    AUTO_FREE char *full = reach(target, path, true, &status);
    return full && buffer_read_file(ret, full, MIN((size_t)status.st_size, limit));
}

bool files_read_own(const struct target *target, const char *path, size_t limit, struct buffer *ret)
{
    struct stat status;
    AUTO_FREE char *full = reach(target, path, false, &status);
    return full && buffer_read_file(ret, full, MIN((size_t)status.st_size, limit));
}

void files_raise_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}
