/** The memory that a cgroup has left, and the out-of-memory kills that it has counted. */
#pragma once

#include <stdint.h>

/** The file that counts them for a process, or for this one with 0; or NULL. The caller frees it.
 */
char *cgroup_find_kill_counter(int pid);
/** -1 if `path` is NULL, or the file has no such count. */
long cgroup_count_kills(const char *path);

/** The bytes that this process can take, by the machine and by each cgroup that it is in. */
uint64_t cgroup_spare_memory(void);
