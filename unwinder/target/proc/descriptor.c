#include "unwinder/target/proc/descriptor.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "unwinder/support/text.h"
#include "unwinder/target/proc/procfs.h"

bool descriptor_read_details(int pid, int number, struct buffer *ret)
{
    AUTO_FREE char *name = memory_printf("fdinfo/%d", number);
    buffer_putc(ret, '\n');
    return procfs_read(pid, name, ret);
}

static bool read_status(const struct descriptor *descriptor, struct stat *ret)
{
    AUTO_FREE char *path = memory_printf("/proc/%d/fd/%d", descriptor->tid, descriptor->number);
    return stat(path, ret) == 0;
}

static void read_file(struct mounts *mounts, struct descriptor *ret)
{
    AUTO_BUFFER struct buffer details = {0};
    struct stat status;
    descriptor_read_details(ret->tid, ret->number, &details);
    ret->kind = DESCRIPTOR_FILE;
    ret->inode = strtoull(procfs_status_field(&details, "ino"), NULL, 10);
    const char *id = procfs_status_field(&details, "mnt_id");
    ret->mount =
        *id ? mounts_by_id(mounts, (int)strtol(id, NULL, 10)) : mounts_by_path(mounts, ret->link);
    if (!ret->mount || !mount_is_local(ret->mount) || !read_status(ret, &status))
        return;
    ret->inode = status.st_ino;
    if (S_ISFIFO(status.st_mode))
        ret->kind = DESCRIPTOR_FIFO;
    else if (S_ISCHR(status.st_mode))
        ret->kind = DESCRIPTOR_OTHER;
}

bool descriptor_read(struct mounts *mounts, int number, struct descriptor *ret)
{
    AUTO_FREE char *name = memory_printf("fd/%d", number);
    const char *link = procfs_link(mounts->arena, mounts->tid, name);
    *ret = (struct descriptor){.tid = mounts->tid, .number = number, .link = link};
    if (!link)
        return false;
    if (text_matches_any(link, "pipe:[* socket:[*")) {
        ret->kind = *link == 'p' ? DESCRIPTOR_PIPE : DESCRIPTOR_SOCKET;
        ret->inode = strtoull(strchr(link, '[') + 1, NULL, 10);
    } else if (text_matches_any(link, "/dev/pts/* /dev/tty* /dev/console")) {
        ret->kind = text_ends_with(link, "ptmx") ? DESCRIPTOR_OTHER : DESCRIPTOR_TERMINAL;
    } else if (text_matches_any(link, "anon_inode:[pidfd] pidfd:[*")) {
        AUTO_BUFFER struct buffer details = {0};
        descriptor_read_details(ret->tid, number, &details);
        ret->pid = (int)strtol(procfs_status_field(&details, "Pid"), NULL, 10);
        ret->kind = ret->pid > 0 ? DESCRIPTOR_PROCESS : DESCRIPTOR_OTHER;
    } else if (*link == '/') {
        read_file(mounts, ret);
    }
    return true;
}

int descriptor_access(int pid, int number)
{
    AUTO_BUFFER struct buffer details = {0};
    if (!descriptor_read_details(pid, number, &details))
        return -1;
    long flags = strtol(procfs_status_field(&details, "flags"), NULL, 8);
    return flags & O_PATH ? -1 : (int)(flags & O_ACCMODE);
}
