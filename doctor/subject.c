#include "doctor/subject.h"

#include <ctype.h>
#include <limits.h>
#include <linux/capability.h>
#include <string.h>

#include "unwinder/image/environment.h"
#include "unwinder/support/text.h"
#include "unwinder/target/proc/procfs.h"

enum { MAX_FILE_SIZE = 64 << 20, MAX_GROUPS = 1024 };

const char *subject_read(const struct subject *subject, const char *format, ...)
{
    AUTO_FREE char *path = MEMORY_FORMAT(format);
    AUTO_BUFFER struct buffer text = {0};
    if (!buffer_read_file(&text, path, MAX_FILE_SIZE))
        return NULL;
    return arena_copy(subject->arena, buffer_text(&text),
                      text.size - text_ends_with(buffer_text(&text), "\n"));
}

static struct buffer text_of(const struct subject *subject, const char *name)
{
    const char *text = subject_read(subject, "%s/%s", subject->folder, name);
    return (struct buffer){.data = (char *)text, .size = text ? strlen(text) : 0};
}

/** /proc/PID/status lists four ids: the real, the effective, the saved and the file system's. */
static unsigned effective_id(const struct subject *subject, const char *key)
{
    char *rest;
    strtoul(procfs_status_field(&subject->status, key), &rest, 10);
    return strtoul(rest, NULL, 10);
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) != 0 || stat(b, &second) != 0 ||
           (first.st_dev == second.st_dev && first.st_ino == second.st_ino);
}

static struct error *read_status(struct arena *arena, int pid, struct subject *ret)
{
    *ret = (struct subject){.arena = arena, .pid = pid, .prefix = procfs_system_root()};
    ret->folder = pid ? arena_printf(arena, "%s/proc/%d", ret->prefix, pid)
                      : arena_printf(arena, "%s/proc/self", ret->prefix);
    ret->status = text_of(ret, "status");
    if (!ret->status.size || *procfs_status_field(&ret->status, "State") == 'Z')
        return error_advise(error_create("cannot check process %d: %s", pid,
                                         ret->status.size ? "it has exited" : "no such process"),
                            "check the pid with `ps`");
    return NULL;
}

struct error *subject_require(int pid)
{
    AUTO_ARENA struct arena arena = {0};
    return read_status(&arena, pid, &(struct subject){0});
}

/** Under PYFRAMES_SYSTEM_ROOT a process is only a folder of files, with no memory to read. */
static void read_stand_in(struct subject *subject)
{
    struct target *process = subject->process = target_create_empty();
    procfs_read_strings(&process->arena,
                        arena_printf(subject->arena, "%s/environ", subject->folder),
                        &process->first_environment);
    procfs_parse_mappings(process, text_of(subject, "maps").data);
    process->environment = process->first_environment;
    subject->has_environment = true;
}

struct error *subject_open(struct arena *arena, int pid, struct subject *ret)
{
    struct error *error = read_status(arena, pid, ret);
    if (error)
        return error;
    ret->limits = text_of(ret, "limits");
    ret->uid = effective_id(ret, "Uid");
    ret->gid = effective_id(ret, "Gid");
    const char *root = arena_printf(arena, "%s/root", ret->folder);
    ret->root = subject_is_apart(ret, "mnt") || !is_same_file(root, "/") ? root : "";
    ret->directory = arena_printf(arena, "%s/cwd", ret->folder);

    if (*ret->prefix)
        read_stand_in(ret);
    else
        ret->has_environment = environment_read_process(pid ? pid : getpid(), &ret->process);
    return NULL;
}

uint64_t subject_limit(const struct subject *subject, const char *name, uint64_t *hard)
{
    const char *row = strstr(buffer_text(&subject->limits), name);
    uint64_t values[2] = {UINT64_MAX, UINT64_MAX};
    row = row ? row + strlen(name) : "";
    for (size_t i = 0; i < COUNT_OF(values); i++, row += strcspn(row, " ")) {
        row += strspn(row, " ");
        if (isdigit((unsigned char)*row))
            values[i] = strtoull(row, NULL, 10);
    }
    if (hard)
        *hard = values[1];
    return values[0];
}

uint64_t subject_status(const struct subject *subject, const char *key, int base)
{
    return strtoull(procfs_status_field(&subject->status, key), NULL, base);
}

const char *subject_path(const struct subject *subject, const char *path)
{
    return *path == '/' ? arena_printf(subject->arena, "%s%s", subject->root, path)
                        : arena_printf(subject->arena, "%s/%s", subject->directory, path);
}

bool subject_open_files(const struct subject *subject, struct open_files *ret)
{
    *ret = (struct open_files){0};
    AUTO_PROCFS fd = procfs_open("%s/fd", subject->folder);
    for (char name[PATH_MAX]; procfs_next(&fd);) {
        procfs_entry_link(&fd, name);
        *vector_push(subject->arena, &ret->list) = (struct open_file){
            arena_strdup(subject->arena, name),
            arena_printf(subject->arena, "%s/fd/%d", subject->folder, fd.number)};
    }
    return fd.folder;
}

bool subject_is_apart(const struct subject *subject, const char *namespace)
{
    return !is_same_file(arena_printf(subject->arena, "%s/ns/%s", subject->folder, namespace),
                         arena_printf(subject->arena, "/proc/self/ns/%s", namespace));
}

size_t subject_groups(const struct subject *subject, gid_t *ret, size_t room)
{
    size_t count = 0;
    for (char *rest = (char *)procfs_status_field(&subject->status, "Groups");
         count < room && isdigit((unsigned char)*rest); rest += strspn(rest, " "))
        ret[count++] = strtoul(rest, &rest, 10);
    return count;
}

bool subject_may(const struct subject *subject, const struct stat *file, int wanted)
{
    gid_t groups[MAX_GROUPS];
    bool in_group = file->st_gid == subject->gid;
    for (size_t i = subject_groups(subject, groups, MAX_GROUPS); i--;)
        in_group |= groups[i] == file->st_gid;
    int granted = (int)file->st_mode >> (file->st_uid == subject->uid ? 6 : in_group ? 3 : 0);
    return subject_status(subject, "CapEff", 16) >> CAP_DAC_OVERRIDE & 1 ||
           (granted & wanted) == wanted;
}
