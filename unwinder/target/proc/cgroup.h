/** The out-of-memory kills that a cgroup has counted. */
#pragma once

/** The file that counts them for a process, or for this one with 0; or NULL. The caller frees it.
 */
char *cgroup_find_kill_counter(int pid);
/** -1 if `path` is NULL, or the file has no such count. */
long cgroup_count_kills(const char *path);
