#include "unwinder/source/source_line_files.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/object.h"
#include "unwinder/cpython/threads.h"
#include "unwinder/support/quarantine.h"
#include "unwinder/support/text.h"
#include "unwinder/target/files.h"
#include "unwinder/target/proc/procfs.h"

enum { MAX_FILE_SIZE = 4 << 20, MAX_TOTAL_SIZE = 32 << 20, MAX_CELL_LINES = 100000, MAX_FORKS = 8 };
enum { STAT_START_TIME = 22, ENTRY_TIME = 1, ENTRY_LINES = 2 };
static const int64_t second = 1000000000;

static int64_t nanoseconds(struct timespec time)
{
    return time.tv_sec * second + time.tv_nsec;
}

static int64_t now_on(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return nanoseconds(time);
}

/** A forked child runs code that its parent compiled. Only a fork has the same auxiliary vector. */
static int first_of_forks(int pid)
{
    AUTO_BUFFER struct buffer own = {0};
    procfs_read(pid, "auxv", &own);
    for (int i = 0; i < MAX_FORKS && own.size; i++) {
        AUTO_BUFFER struct buffer parents = {0};
        long parent = procfs_status_number(pid, "PPid");
        if (parent <= 0 || !procfs_read((int)parent, "auxv", &parents) ||
            parents.size != own.size || memcmp(parents.data, own.data, own.size) != 0)
            break;
        pid = (int)parent;
    }
    return pid;
}

/** The end of the clock tick in which it started; -1 if that is unknown. */
static int64_t start_time(int pid)
{
    AUTO_BUFFER struct buffer stat = {0};
    const char *field = procfs_read(pid, "stat", &stat) ? strrchr(buffer_text(&stat), ')') : NULL;
    for (int number = 2; field && number < STAT_START_TIME; number++)
        field = strchr(field + 1, ' ');
    if (!field)
        return -1;
    int64_t since_boot = (strtoll(field, NULL, 10) + 1) * (second / sysconf(_SC_CLK_TCK));
    return now_on(CLOCK_REALTIME) - now_on(CLOCK_BOOTTIME) + since_boot;
}

int64_t source_files_cutoff(const struct target *target)
{
    return target->is_local_process ? start_time(first_of_forks(target->pid))
           : target->core.is_small  ? target->core.started
                                    : nanoseconds(target->core.time);
}

bool source_files_know_start(const struct target *target)
{
    return target->is_local_process ||
           source_files_cutoff(target) != nanoseconds(target->core.time);
}

/** `logging` notes when it was imported: in seconds or, from 3.13, in nanoseconds. */
static int64_t logging_time(struct cpython *py)
{
    uint64_t time = dict_lookup(py, threads_module_globals(py, "logging"), "_startTime");
    int64_t whole;
    double seconds;
    if (object_is(py, time, OBJECT_FLOAT) &&
        target_read(py->target, time + py->at.float_value, &seconds, sizeof(seconds)))
        return seconds > 0 && seconds < (double)(INT64_MAX / second)
                   ? (int64_t)(seconds * (double)second)
                   : INT64_MAX;
    return object_integer(py, time, &whole) && whole > 0 ? whole : INT64_MAX;
}

/** A core may have been copied here along with the sources, which changes their ctime. */
static bool is_old_enough(struct source_files *files, const struct stat *status)
{
    const struct target *target = files->py->target;
    if (!files->cutoff)
        files->cutoff = MIN(source_files_cutoff(target),
                            source_files_know_start(target) ? INT64_MAX : logging_time(files->py));
    return nanoseconds(target->is_local_process ? status->st_ctim : status->st_mtim) <=
           files->cutoff;
}

static void split_lines(struct arena *arena, const struct buffer *source, struct strings *ret)
{
    char *line = arena_copy(arena, buffer_text(source), source->size);
    if (text_starts_with(line, "\xef\xbb\xbf"))
        line += 3;
    while (*line) {
        *vector_push(arena, ret) = line;
        char *end = line + strcspn(line, "\r\n");
        line = end + (text_starts_with(end, "\r\n") ? 2 : *end != '\0');
        *end = '\0';
    }
}

void source_files_read(struct source_files *files, struct arena *arena, const char *path,
                       struct strings *ret)
{
    struct target *target = files->py->target;
    // If one file system stalls, so would each source on it. They all have the one key.
    uint64_t key = address_map_hash(__func__, sizeof(__func__));
    const struct quarantined_file *stalled = quarantine_find(key);
    if (stalled) {
        target_warn(target, "reading %s took too long, so no source lines are shown",
                    stalled->detail);
        return;
    }
    __attribute__((cleanup(quarantine_leave))) struct quarantine_scope scope;
    quarantine_enter(&scope, key, &path);
    struct stat status;
    AUTO_BUFFER struct buffer source = {0};
    if (files->size < MAX_TOTAL_SIZE && files_stat(target, path, &status) &&
        status.st_size <= MAX_FILE_SIZE && is_old_enough(files, &status) &&
        files_read(target, path, MAX_FILE_SIZE, &source))
        split_lines(arena, &source, ret);
    files->size += source.size;
}

/**
 * IPython puts each cell in linecache. Such an entry has no time, unlike one that was read from a
 * file, which may have been after the file was changed.
 */
void source_files_read_cell(struct source_files *files, const char *path, struct strings *ret)
{
    struct cpython *py = files->py;
    if (!files->has_sought_cache)
        files->cache = dict_lookup(py, threads_module_globals(py, "linecache"), "cache");
    files->has_sought_cache = true;
    uint64_t entry, size, lines, count;
    if (!object_items(py, dict_lookup(py, files->cache, path), &entry, &size) ||
        size <= ENTRY_LINES ||
        !object_is(py, cpython_field(py, entry, 8 * ENTRY_TIME), OBJECT_NONE) ||
        !object_items(py, cpython_field(py, entry, 8 * ENTRY_LINES), &lines, &count) ||
        count > MAX_CELL_LINES)
        return;
    for (uint64_t i = 0; i < count && files->size < MAX_TOTAL_SIZE; i++) {
        const char *line = object_text(py, target_pointer(py->target, lines + 8 * i));
        size_t length = line ? strcspn(line, "\r\n") : 0;
        *vector_push(py->arena, ret) = arena_copy(py->arena, line ? line : "", length);
        files->size += length + 1;
    }
}
