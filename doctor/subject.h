/** The process that the checks are about, as /proc shows it. Nothing here touches it. */
#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include "unwinder/target/target.h"

struct subject {
    struct arena *arena;
    int pid;            // 0 if there is none, and then it is this process
    const char *folder; // its /proc/PID
    const char *prefix; // of /proc and /sys: "", unless PYFRAMES_SYSTEM_ROOT names a stand-in
    const char *root;   // its file system from here: "", unless that is another
    const char *directory;
    struct buffer status, limits;
    struct target *process; // for its environment and mappings; the caller destroys it
    bool has_environment;   // it could be read
    uid_t uid;
    gid_t gid;
};

/** Fails if there is no such process. Unlike opening it, this cannot block. */
struct error *subject_require(int pid);

struct error *subject_open(struct arena *arena, int pid, struct subject *ret);

/** A file's text, without its last newline; NULL if it cannot be read. */
const char *subject_read(const struct subject *subject, const char *format, ...) PRINTF_LIKE(2);

/** The soft limit whose row starts with `name`; UINT64_MAX if there is none. */
uint64_t subject_limit(const struct subject *subject, const char *name, uint64_t *hard);

/** The number in a row of its status. */
uint64_t subject_status(const struct subject *subject, const char *key, int base);

/** Where we reach what it calls `path`. */
const char *subject_path(const struct subject *subject, const char *path);

struct open_file {
    const char *name; // as the subject knows it, or such as "socket:[123]"
    const char *link; // through which we reach it
};

struct open_files {
    VECTOR(struct open_file) list;
};

/** Fails, with errno, if they cannot be listed. `*ret` is always set. */
bool subject_open_files(const struct subject *subject, struct open_files *ret);

/** Whether a namespace of its, such as "mnt", is not ours. */
bool subject_is_apart(const struct subject *subject, const char *namespace);

/** Whether it has the permissions `wanted` (R_OK and so on), by the file's mode. */
bool subject_may(const struct subject *subject, const struct stat *file, int wanted);

/** The subject's supplementary groups. Returns their number. */
size_t subject_groups(const struct subject *subject, gid_t *ret, size_t room);
