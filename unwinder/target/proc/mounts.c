#include "unwinder/target/proc/mounts.h"

#include <string.h>

#include "unwinder/support/text.h"
#include "unwinder/target/proc/procfs.h"

/** The next field, without the octal escapes in which the kernel writes spaces. */
static const char *take_field(struct arena *arena, char **rest)
{
    const char *field = strsep(rest, " ");
    char *copy = arena_strdup(arena, field ? field : ""), *to = copy;
    for (const char *from = copy; *from; to++) {
        if (*from == '\\' && strspn(from + 1, "01234567") >= 3) {
            *to = (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0'));
            from += 4;
        } else {
            *to = *from++;
        }
    }
    *to = '\0';
    return copy;
}

/** "ID PARENT DEVICE ROOT POINT OPTIONS... - TYPE SOURCE OPTIONS" */
static void read_once(struct mounts *mounts)
{
    AUTO_BUFFER struct buffer text = {0};
    if (!mounts->was_read)
        procfs_read(mounts->tid, "mountinfo", &text);
    mounts->was_read = true;
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
        char *tail = strstr(line, " - ");
        if (!tail)
            continue;
        tail += strlen(" - ");
        struct mount *mount = vector_push(mounts->arena, &mounts->list);
        mount->id = (int)strtol(strsep(&line, " "), NULL, 10);
        strsep(&line, " ");
        mount->device = take_field(mounts->arena, &line);
        strsep(&line, " ");
        mount->point = take_field(mounts->arena, &line);
        mount->type = take_field(mounts->arena, &tail);
        mount->source = take_field(mounts->arena, &tail);
    }
}

const struct mount *mounts_by_id(struct mounts *mounts, int id)
{
    read_once(mounts);
    vector_each (mount, &mounts->list)
        if (mount->id == id)
            return mount;
    return NULL;
}

const struct mount *mounts_by_path(struct mounts *mounts, const char *path)
{
    const struct mount *best = NULL;
    read_once(mounts);
    // Of several at one point, the last covers the others.
    vector_each (mount, &mounts->list) {
        size_t length = strlen(mount->point);
        if (text_starts_with(path, mount->point) &&
            (length == 1 || path[length] == '/' || !path[length]) &&
            (!best || length >= strlen(best->point)))
            best = mount;
    }
    return best;
}

bool mount_is_local(const struct mount *mount)
{
    return text_matches_any(mount->type, "ext2 ext3 ext4 xfs btrfs zfs f2fs overlay tmpfs ramfs "
                                         "rootfs devtmpfs devpts proc sysfs mqueue");
}
