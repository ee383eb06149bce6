#include "supervise/killed.h"

#include <mntent.h>
#include <string.h>
#include <unistd.h>

#include "collect/output.h"
#include "report/json_writer.h"
#include "supervise/report_file.h"
#include "unwinder/target/proc/procfs.h"

enum { MAX_FILE_SIZE = 1 << 16 };

/** -1 if the file has no such count. */
static long count_in(const char *path)
{
    static const char key[] = "\noom_kill ";
    AUTO_BUFFER struct buffer text = {0};
    const char *line = path && buffer_read_file(&text, path, MAX_FILE_SIZE)
                           ? strstr(buffer_text(&text), key)
                           : NULL;
    return line ? strtol(line + strlen(key), NULL, 10) : -1;
}

/** A container may have only its own part of the tree mounted, which its path does not show. */
static char *nearest_counter(const char *mount, char *group, const char *name)
{
    for (char *slash = group + strlen(group); slash; slash = strrchr(group, '/')) {
        *slash = '\0';
        char *path = memory_printf("%s%s/%s", mount, group, name);
        if (count_in(path) >= 0)
            return path;
        free(path);
    }
    return NULL;
}

/** A line of /proc/self/cgroup is "ID:CONTROLLERS:PATH". Version 2 lists no controllers. */
static char *counter_under(const char *root, const struct mntent *mount)
{
    bool is_unified = strcmp(mount->mnt_type, "cgroup2") == 0;
    if (!is_unified && (strcmp(mount->mnt_type, "cgroup") != 0 || !hasmntopt(mount, "memory")))
        return NULL;
    AUTO_FREE char *list = memory_printf("%s/proc/self/cgroup", root);
    AUTO_FREE char *folder = memory_printf("%s%s", root, mount->mnt_dir);
    AUTO_BUFFER struct buffer groups = {0};
    buffer_read_file(&groups, list, MAX_FILE_SIZE);
    for (char *rest = groups.data, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && (is_unified ? !*controllers : strstr(controllers, "memory") != NULL))
            return nearest_counter(folder, strcmp(line, "/") == 0 ? line + 1 : line,
                                   is_unified ? "memory.events" : "memory.oom_control");
    }
    return NULL;
}

void killed_start(struct killed *killed)
{
    const char *root = getenv("PYFRAMES_SYSTEM_ROOT");
    root = root ? root : "";
    AUTO_FREE char *path = memory_printf("%s/proc/self/mounts", root);
    FILE *mounts = setmntent(path, "re");
    *killed = (struct killed){0};
    for (struct mntent *mount; mounts && !killed->counter && (mount = getmntent(mounts));)
        killed->counter = counter_under(root, mount);
    if (mounts)
        endmntent(mounts);
    killed->at_start = killed->told = count_in(killed->counter);
}

/** As a report with one error and no process, so that `merge` lists it with the rest. */
static void save(const struct options *options, pid_t pid, const char *message)
{
    char host[HOST_NAME_MAX + 1] = {0};
    gethostname(host, sizeof(host) - 1);
    AUTO_BUFFER struct buffer failure = {0};
    json_put_open(&failure, NULL, '{');
    json_put_number(&failure, "pid", pid);
    json_put_string(&failure, "host", host);
    json_put_string(&failure, "message", message);
    json_put_close(&failure, '}');
    struct report_file file;
    report_file_open(&file, options, pid, message);
    struct output output = {.options = options, .fd = file.fd};
    output_add_failure(&output, &failure, false);
    output_finish(&output);
    report_file_close(&file);
}

void killed_tell(struct killed *killed, const struct options *options, pid_t tid, bool is_command)
{
    if (!is_command && procfs_status_number(tid, "Tgid") != tid)
        return;
    long count = count_in(killed->counter), since_start = count - killed->at_start;
    bool has_risen = killed->told >= 0 && count > killed->told;
    if (!is_command && !has_risen)
        return;
    // Each kill accounts for one process, so that a later one is not put down to it.
    killed->told += has_risen;
    AUTO_ARENA struct arena arena = {0};
    const char *name = procfs_name(&arena, tid);
    const char *verdict =
        count < 0      ? "no cgroup here counts out-of-memory kills, but `dmesg` may tell of one"
        : !since_start ? "its cgroup has counted no out-of-memory kill"
        : !has_risen   ? "its cgroup has counted no further out-of-memory kill"
                       : arena_printf(&arena,
                                      "its cgroup has counted %ld out-of-memory kill%s since the "
                                        "command started",
                                      since_start, since_start == 1 ? "" : "s");
    const char *message = arena_printf(&arena, "process %d (%s) was killed by SIGKILL; %s", tid,
                                       name ? name : "?", verdict);
    if (options->watch.output && options->format == FORMAT_JSON)
        save(options, tid, message);
    else
        error_report(error_create("%s", message));
}

void killed_deinit(struct killed *killed)
{
    free(killed->counter);
}
