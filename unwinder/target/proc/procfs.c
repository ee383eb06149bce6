#include "unwinder/target/proc/procfs.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "unwinder/support/cursor.h"
#include "unwinder/support/text.h"

enum { MAX_FILE_SIZE = 256 << 20 };

const char *procfs_system_root(void)
{
    const char *root = secure_getenv("PYFRAMES_SYSTEM_ROOT");
    return root ? root : "";
}

bool procfs_read(int pid, const char *name, struct buffer *ret)
{
    AUTO_FREE char *path = memory_printf("/proc/%d/%s", pid, name);
    return buffer_read_file(ret, path, MAX_FILE_SIZE);
}

const char *procfs_status_field(const struct buffer *status, const char *key)
{
    AUTO_FREE char *label = memory_printf("\n%s:\t", key);
    const char *found = strstr(buffer_text(status), label);
    return found ? found + strlen(label) : "";
}

uint64_t procfs_signals(const struct buffer *status, const char *set)
{
    return strtoull(procfs_status_field(status, set), NULL, 16);
}

bool procfs_has_signal(const struct buffer *status, const char *set, int number)
{
    return procfs_signals(status, set) >> (number - 1) & 1;
}

bool procfs_ignores_signal(const struct buffer *status, int number)
{
    bool is_by_default = number == SIGCHLD || number == SIGWINCH || number == SIGURG;
    return procfs_has_signal(status, "SigIgn", number) ||
           (is_by_default && *procfs_status_field(status, "SigCgt") &&
            !procfs_has_signal(status, "SigCgt", number));
}

bool procfs_lists_signal(int tid, const char *set, int number)
{
    AUTO_BUFFER struct buffer status = {0};
    return procfs_read(tid, "status", &status) && procfs_has_signal(&status, set, number);
}

long procfs_status_number(int pid, const char *key)
{
    AUTO_BUFFER struct buffer status = {0};
    procfs_read(pid, "status", &status);
    const char *value = procfs_status_field(&status, key);
    return *value ? strtol(value, NULL, 10) : -1;
}

const char *procfs_name(struct arena *arena, int pid)
{
    AUTO_BUFFER struct buffer name = {0};
    if (!procfs_read(pid, "comm", &name) || !name.size)
        return NULL;
    return arena_copy(arena, name.data, name.size - 1);
}

bool procfs_is_named(long pid, const char *patterns)
{
    AUTO_ARENA struct arena arena = {0};
    const char *name = pid > 0 ? procfs_name(&arena, (int)pid) : NULL;
    return name && text_matches_any(name, patterns);
}

const char *procfs_link(struct arena *arena, int pid, const char *name)
{
    AUTO_FREE char *path = memory_printf("/proc/%d/%s", pid, name);
    char destination[PATH_MAX];
    ssize_t length = readlink(path, destination, sizeof(destination));
    return length > 0 ? arena_copy(arena, destination, length) : NULL;
}

int procfs_state(int tid)
{
    AUTO_BUFFER struct buffer status = {0};
    return procfs_read(tid, "status", &status) ? *procfs_status_field(&status, "State") : 'X';
}

int procfs_inner_id(int tid, const char *key, int outer)
{
    AUTO_BUFFER struct buffer status = {0};
    procfs_read(tid, "status", &status);
    int id = outer;
    for (char *ids = (char *)procfs_status_field(&status, key); *ids >= '0' && *ids <= '9';
         ids += *ids == '\t')
        id = (int)strtol(ids, &ids, 10);
    return id;
}

struct procfs_entry procfs_open(const char *format, ...)
{
    AUTO_FREE char *path = MEMORY_FORMAT(format);
    return (struct procfs_entry){.folder = opendir(path)};
}

bool procfs_next(struct procfs_entry *entry)
{
    const struct dirent *next;
    do
        next = entry->folder ? readdir(entry->folder) : NULL;
    while (next && !isdigit((unsigned char)*next->d_name));
    entry->name = next ? next->d_name : NULL;
    entry->number = next ? (int)strtol(next->d_name, NULL, 10) : 0;
    return next;
}

void procfs_close(struct procfs_entry *entry)
{
    if (entry->folder)
        closedir(entry->folder);
}

ssize_t procfs_entry_link(const struct procfs_entry *entry, char ret[PATH_MAX])
{
    ssize_t length = readlinkat(dirfd(entry->folder), entry->name, ret, PATH_MAX - 1);
    ret[length > 0 ? length : 0] = '\0';
    return length;
}

bool procfs_read_stat(int pid, struct procfs_stat *ret)
{
    enum {
        PARENT,
        GROUP,
        FLAGS = 5,
        MINOR_FAULTS,
        MAJOR_FAULTS = 8,
        THREADS = 16,
        SIZE = 19,
        STATUS = 48,
        FIELD_COUNT
    };
    AUTO_BUFFER struct buffer text = {0};
    procfs_read(pid, "stat", &text);
    // The name before the state may have anything in it.
    char *rest = strrchr(buffer_text(&text), ')');
    *ret = (struct procfs_stat){0};
    if (!rest || !rest[1] || !rest[2])
        return false;
    char state = rest[2];
    long fields[FIELD_COUNT];
    rest += strlen(") S");
    for (size_t i = 0; i < FIELD_COUNT; i++)
        fields[i] = strtol(rest, &rest, 10);
    *ret = (struct procfs_stat){state,
                                (int)fields[PARENT],
                                (int)fields[GROUP],
                                fields[FLAGS],
                                fields[THREADS],
                                (int)fields[STATUS],
                                fields[MINOR_FAULTS] + fields[MAJOR_FAULTS],
                                fields[SIZE]};
    return true;
}

static char *after_field(char *text)
{
    text += strspn(text, " ");
    return text + strcspn(text, " ");
}

void procfs_parse_mappings(struct target *target, char *rest)
{
    for (char *line; (line = strsep(&rest, "\n")) && *line;) {
        struct mapping mapping = {.start = strtoull(line, &line, 16)};
        mapping.end = strtoull(line + 1, &line, 16);
        mapping.protection = target_parse_protection(line + 1);
        mapping.is_shared = after_field(line)[-1] == 's';
        mapping.offset = strtoull(after_field(line), &line, 16);
        char *path;
        mapping.inode = strtoull(after_field(line), &path, 10);
        target_add_mapping(target, mapping, path + strspn(path, " "));
    }
    target_sort_mappings(target);
}

void procfs_read_strings(struct arena *arena, const char *path, struct strings *ret)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_read_file(&text, path, MAX_FILE_SIZE);
    for (size_t at = 0; at < text.size; at += strlen(text.data + at) + 1)
        *vector_push(arena, ret) = arena_strdup(arena, text.data + at);
}

void procfs_read_mappings(struct target *target, int tid)
{
    AUTO_BUFFER struct buffer maps = {0};
    procfs_read(tid, "maps", &maps);
    procfs_parse_mappings(target, maps.data);
}

struct procfs_stat procfs_describe(struct target *target, int tid)
{
    struct arena *arena = &target->arena;
    procfs_read_strings(arena, arena_printf(arena, "/proc/%d/cmdline", tid), &target->command);
    procfs_read_strings(arena, arena_printf(arena, "/proc/%d/environ", tid),
                        &target->first_environment);
    AUTO_BUFFER struct buffer auxv = {0};
    procfs_read(tid, "auxv", &auxv);
    target->auxv = cursor_over(arena_copy(arena, buffer_text(&auxv), auxv.size), auxv.size);
    for (struct cursor entries = target->auxv; entries.left;) {
        uint64_t type = cursor_integer(&entries, 8);
        target_note_auxv(target, type, cursor_integer(&entries, 8));
    }
    struct procfs_stat stat;
    procfs_read_stat(target->pid, &stat);
    target->parent = stat.parent;
    target->is_fork = stat.flags & TARGET_FLAG_FORK;
    target->directory = procfs_link(&target->arena, tid, "cwd");
    return stat;
}

static struct error *explain_tracer(int pid, int tracer)
{
    AUTO_ARENA struct arena arena = {0};
    const char *name = procfs_name(&arena, tracer);
    struct error *error = error_create("cannot read process %d: process %d (%s) is tracing it", pid,
                                       tracer, name ? name : "unknown");
    return error_advise(error, "use `bt` in that debugger, or detach it first");
}

static const char *refusal_cause(int pid, struct buffer *scratch)
{
    if (geteuid() != 0 && procfs_status_number(pid, "Uid") != (long)geteuid())
        return "it belongs to another user";
    if (buffer_read_file(scratch, "/proc/sys/kernel/yama/ptrace_scope", 1)) {
        char scope = *buffer_text(scratch);
        if (scope == '3')
            return "kernel.yama.ptrace_scope is 3, which forbids all tracing until a reboot";
        if (scope == '2')
            return "kernel.yama.ptrace_scope is 2 and we lack CAP_SYS_PTRACE";
        if (scope == '1')
            return "kernel.yama.ptrace_scope is 1 and the process is not our child";
    }
    AUTO_FREE char *path = memory_printf("/proc/%d/mem", pid);
    struct stat status;
    if (stat(path, &status) == 0 && status.st_uid != geteuid())
        return "ptrace is not permitted: it is not dumpable, or we lack CAP_SYS_PTRACE";
    return "ptrace is not permitted here";
}

struct error *procfs_explain_refusal(int pid, int code, int tracer)
{
    AUTO_BUFFER struct buffer status = {0};
    if (!procfs_read(pid, "status", &status))
        return error_advise(error_create("cannot read process %d: no such process", pid),
                            "check the pid with `ps`; for a core file of that name, write ./%d",
                            pid);
    if (code == ESRCH || *procfs_status_field(&status, "State") == 'Z')
        return error_advise(error_create("cannot read process %d: it has exited", pid),
                            "give its core file instead, if it left one");
    if (tracer > 0)
        return explain_tracer(pid, tracer);
    AUTO_BUFFER struct buffer scratch = {0};
    struct error *error = error_create(
        "cannot read process %d: %s", pid,
        code == EPERM || code == EACCES ? refusal_cause(pid, &scratch) : strerror(code));
    return error_advise(
        error, "sudo pyframes dump %d; in a container, start it with --cap-add=SYS_PTRACE", pid);
}

uint64_t procfs_time_used(int tid)
{
    AUTO_BUFFER struct buffer times = {0};
    procfs_read(tid, "schedstat", &times);
    return strtoull(buffer_text(&times), NULL, 10);
}

int procfs_outer_pid(struct target *target, int inner)
{
    if (!target->is_local_process || target_inner_pid(target) == target->pid)
        return inner;
    const char *space = procfs_link(&target->arena, target->pid, "ns/pid");
    procfs_each (process, "/proc") {
        const char *other = procfs_link(&target->arena, process.number, "ns/pid");
        if (space && other && strcmp(other, space) == 0 &&
            procfs_inner_id(process.number, "NSpid", 0) == inner)
            return process.number;
    }
    return 0;
}

void procfs_children(struct arena *arena, int tid, struct numbers *ret)
{
    AUTO_BUFFER struct buffer list = {0};
    procfs_read(tid, arena_printf(arena, "task/%d/children", tid), &list);
    char *rest = (char *)buffer_text(&list);
    for (long child; (child = strtol(rest, &rest, 10)) > 0;)
        *vector_push(arena, ret) = (int)child;
}
