/** What a descriptor of a local process refers to. Nothing here opens it. */
#pragma once

#include "unwinder/target/proc/mounts.h"

enum descriptor_kind {
    DESCRIPTOR_OTHER,
    DESCRIPTOR_PIPE,
    DESCRIPTOR_FIFO,
    DESCRIPTOR_SOCKET,
    DESCRIPTOR_TERMINAL,
    DESCRIPTOR_FILE, // or a folder; on a file system that is not local, also a FIFO
    DESCRIPTOR_PROCESS,
};

struct descriptor {
    int tid, number;
    enum descriptor_kind kind;
    const char *link;          // a path, or such as "pipe:[71]"
    uint64_t inode;            // 0 if unknown
    const struct mount *mount; // may be NULL
    int pid;                   // for DESCRIPTOR_PROCESS
};

/** A descriptor of the process whose mounts those are. Its texts go in their arena. */
bool descriptor_read(struct mounts *mounts, int number, struct descriptor *ret);

/** Append the text of /proc/PID/fdinfo/NUMBER, in a form that procfs_status_field() can search. */
bool descriptor_read_details(int pid, int number, struct buffer *ret);
/** O_RDONLY, O_WRONLY or O_RDWR; -1 if it is closed, or can neither read nor write. */
int descriptor_access(int pid, int number);
