#include "cli/traced.h"

#include <dirent.h>
#include <unistd.h>

#include "unwinder/target/procfs.h"

static long number_in(const struct buffer *status, const char *key)
{
    return strtol(procfs_status_field(status, key), NULL, 10);
}

void traced_list(struct traced *ret)
{
    DIR *folder = opendir("/proc");
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        int pid = (int)strtol(entry->d_name, NULL, 10);
        AUTO_BUFFER struct buffer status = {0};
        if (pid > 0 && procfs_read(pid, "status", &status) &&
            number_in(&status, "TracerPid") == getpid() &&
            (*procfs_status_field(&status, "State") != 'Z' || number_in(&status, "Threads") > 1))
            *vector_push(&ret->arena, &ret->pids) = pid;
    }
    if (folder)
        closedir(folder);
}

bool traced_includes(int pid)
{
    return procfs_status_number(pid, "TracerPid") == getpid();
}
