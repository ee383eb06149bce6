#include "supervise/traced.h"

#include <unistd.h>

#include "unwinder/target/proc/procfs.h"

static long number_in(const struct buffer *status, const char *key)
{
    return strtol(procfs_status_field(status, key), NULL, 10);
}

void traced_list(struct traced *ret)
{
    procfs_each (entry, "/proc") {
        int pid = entry.number;
        AUTO_BUFFER struct buffer status = {0};
        if (procfs_read(pid, "status", &status) && number_in(&status, "TracerPid") == getpid() &&
            (*procfs_status_field(&status, "State") != 'Z' || number_in(&status, "Threads") > 1))
            *vector_push(&ret->arena, &ret->pids) = pid;
    }
}

bool traced_includes(int pid)
{
    return procfs_status_number(pid, "TracerPid") == getpid();
}
