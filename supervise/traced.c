#include "supervise/traced.h"

#include <unistd.h>

struct numbers traced_list(struct arena *arena)
{
    struct numbers pids = {0};
    struct procfs_stat stat;
    procfs_each (process, "/proc")
        if (traced_includes(process.number) && procfs_read_stat(process.number, &stat) &&
            (stat.state != 'Z' || stat.threads > 1))
            *vector_push(arena, &pids) = process.number;
    return pids;
}

bool traced_includes(int pid)
{
    return procfs_status_number(pid, "TracerPid") == getpid();
}
