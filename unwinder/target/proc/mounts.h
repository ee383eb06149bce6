/** The file systems that a local process sees. Nothing here touches one, as it may be hung. */
#pragma once

#include "unwinder/support/buffer.h"

struct mount {
    int id;
    const char *device; // "8:1"
    const char *point, *type, *source;
};

/** Set `arena` and `tid`, and leave the rest zero. The list is read when it is first needed. */
struct mounts {
    struct arena *arena;
    int tid;
    bool was_read;
    VECTOR(struct mount) list;
};

/** Each of these gives NULL if there is none. */
const struct mount *mounts_by_id(struct mounts *mounts, int id);
/** By the text of an absolute path, whose links are not followed. */
const struct mount *mounts_by_path(struct mounts *mounts, const char *path);

/** Whether it is known to need no server, so that stat() on an open file cannot hang. */
bool mount_is_local(const struct mount *mount);
