#include "unwinder/target/proc/cgroup.h"

#include <ctype.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "unwinder/support/buffer.h"
#include "unwinder/support/memory.h"
#include "unwinder/target/proc/procfs.h"

enum { MAX_FILE_SIZE = 1 << 16 };

long cgroup_count_kills(const char *path)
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
        if (cgroup_count_kills(path) >= 0)
            return path;
        free(path);
    }
    return NULL;
}

/** A line of /proc/PID/cgroup is "ID:CONTROLLERS:PATH". Version 2 lists no controllers. */
static char *counter_under(const char *root, const char *process, const struct mntent *mount)
{
    bool is_unified = strcmp(mount->mnt_type, "cgroup2") == 0;
    if (!is_unified && (strcmp(mount->mnt_type, "cgroup") != 0 || !hasmntopt(mount, "memory")))
        return NULL;
    AUTO_FREE char *list = memory_printf("%s/proc/%s/cgroup", root, process);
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

char *cgroup_find_kill_counter(int pid)
{
    const char *root = procfs_system_root();
    AUTO_FREE char *path = memory_printf("%s/proc/self/mounts", root);
    AUTO_FREE char *process = memory_printf(pid ? "%d" : "self", pid);
    FILE *mounts = setmntent(path, "re");
    char *counter = NULL;
    for (struct mntent *mount; mounts && !counter && (mount = getmntent(mounts));)
        counter = counter_under(root, process, mount);
    if (mounts)
        endmntent(mounts);
    return counter;
}

static uint64_t number_in(const char *folder, const char *name, uint64_t otherwise)
{
    AUTO_FREE char *path = memory_printf("%s/%s", folder, name);
    AUTO_BUFFER struct buffer text = {0};
    return buffer_read_file(&text, path, MAX_FILE_SIZE) &&
                   isdigit((unsigned char)*buffer_text(&text))
               ? strtoull(text.data, NULL, 10)
               : otherwise;
}

uint64_t cgroup_spare_memory(void)
{
    static const char *const files[][2] = {{"memory.max", "memory.current"},
                                           {"memory.limit_in_bytes", "memory.usage_in_bytes"}};
    AUTO_BUFFER struct buffer machine = {0};
    buffer_read_file(&machine, "/proc/meminfo", MAX_FILE_SIZE);
    const char *line = strstr(buffer_text(&machine), "MemAvailable:");
    uint64_t spare = line ? strtoull(line + strlen("MemAvailable:"), NULL, 10) << 10 : 0;
    AUTO_FREE char *folder = cgroup_find_kill_counter(0);
    for (char *slash; folder && (slash = strrchr(folder, '/'));) {
        *slash = '\0';
        for (size_t i = 0; i < COUNT_OF(files); i++) {
            uint64_t limit = number_in(folder, files[i][0], UINT64_MAX);
            spare = MIN(spare, limit - MIN(number_in(folder, files[i][1], 0), limit));
        }
    }
    return spare;
}
