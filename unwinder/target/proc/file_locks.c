#include "unwinder/target/proc/file_locks.h"

#include <string.h>

enum { MAX_LIST_SIZE = 16 << 20 };

struct listed_lock {
    struct file_lock lock;
    int taker; // it may have ended since; -1 for an OFD lock
    unsigned long major, minor;
    uint64_t inode;
};

/** "1: FLOCK  ADVISORY  WRITE 712 08:01:5243 0 EOF". Fails for a waiter's line, which has "->". */
static bool parse_lock(char *line, struct listed_lock *ret)
{
    enum { KIND = 1, MODE = 3, TAKER, FILE_ID, FIRST, LAST, FIELD_COUNT };
    static const char *const kinds[] = {
        [FILE_LOCK_FLOCK] = "FLOCK", [FILE_LOCK_POSIX] = "POSIX", [FILE_LOCK_OFD] = "OFDLCK"};
    char *fields[FIELD_COUNT], *place;
    for (size_t i = 0; i < FIELD_COUNT; i++)
        if (!(fields[i] = strtok_r(i ? NULL : line, " \t", &place)))
            return false;
    size_t kind = 0;
    while (kind < COUNT_OF(kinds) && strcmp(fields[KIND], kinds[kind]) != 0)
        kind++;
    ret->lock = (struct file_lock){
        kind, strcmp(fields[MODE], "WRITE") == 0, strtoull(fields[FIRST], NULL, 10),
        *fields[LAST] == 'E' ? UINT64_MAX : strtoull(fields[LAST], NULL, 10)};
    ret->taker = (int)strtol(fields[TAKER], NULL, 10);
    ret->major = strtoul(fields[FILE_ID], &place, 16);
    ret->minor = strtoul(place + !!*place, &place, 16);
    ret->inode = strtoull(place + !!*place, NULL, 10);
    return kind < COUNT_OF(kinds);
}

static bool is_in_the_way(const struct listed_lock *held, int pid, const struct file_lock *wanted)
{
    const struct file_lock *lock = &held->lock;
    if (lock->kind == FILE_LOCK_POSIX && wanted->kind == FILE_LOCK_POSIX && held->taker == pid)
        return false;
    return (lock->kind == FILE_LOCK_FLOCK) == (wanted->kind == FILE_LOCK_FLOCK) &&
           (lock->is_exclusive || wanted->is_exclusive) && lock->first <= wanted->last &&
           wanted->first <= lock->last;
}

static bool is_on_device(const struct listed_lock *held, const struct mount *mount)
{
    AUTO_FREE char *device = memory_printf("%lu:%lu", held->major, held->minor);
    return mount && strcmp(device, mount->device) == 0;
}

/** Under overlayfs and btrfs a lock may show another device, so the whole path counts too. */
static bool is_same_file(struct arena *arena, const struct descriptor *file,
                         const struct opening *opening, const struct listed_lock *held)
{
    if (file->inode == held->inode && is_on_device(held, file->mount))
        return true;
    const char *link =
        procfs_link(arena, opening->tid, arena_printf(arena, "fd/%d", opening->number));
    return link && strcmp(link, file->link) == 0 && (!file->inode || file->inode == held->inode);
}

static void add_holder(struct arena *arena, int pid, struct file_lock_holders *ret)
{
    vector_each (known, &ret->pids)
        if (*known == pid)
            return;
    *vector_push(arena, &ret->pids) = pid;
}

/** Each descriptor shows the locks that it keeps, whoever took them. */
static void search_descriptors(struct neighbours *neighbours, int pid,
                               const struct descriptor *file, const struct file_lock *wanted,
                               struct file_lock_holders *ret)
{
    AUTO_BUFFER struct buffer own = {0};
    descriptor_read_details(file->tid, file->number, &own);
    for (const struct opening *opening = neighbours_openings(neighbours, file->link); opening;
         opening = opening->next) {
        AUTO_BUFFER struct buffer details = {0};
        descriptor_read_details(opening->tid, opening->number, &details);
        for (char *rest = details.data, *line; (line = strsep(&rest, "\n"));) {
            struct listed_lock held;
            if (strncmp(line, "lock:", strlen("lock:")) != 0)
                continue;
            // An open file's own lock is not in its way, and each copy of the descriptor shows it.
            bool may_be_own = wanted->kind != FILE_LOCK_POSIX && strstr(buffer_text(&own), line);
            if (!parse_lock(line + strlen("lock:"), &held) ||
                (may_be_own && held.lock.kind == wanted->kind) ||
                !is_in_the_way(&held, pid, wanted) ||
                !is_same_file(&neighbours->arena, file, opening, &held))
                continue;
            add_holder(&neighbours->arena, opening->pid, ret);
            ret->are_separate &= held.taker == opening->pid;
            ret->are_all &= held.lock.kind == FILE_LOCK_POSIX ||
                            !neighbours_may_hide_sharer(neighbours, opening->pid);
        }
    }
}

/** This list has other users' locks too, but reading it holds up every locker for a moment. */
static void search_system_list(struct arena *arena, int pid, const struct descriptor *file,
                               const struct file_lock *wanted, struct file_lock_holders *ret)
{
    AUTO_BUFFER struct buffer list = {0};
    buffer_read_file(&list, "/proc/locks", MAX_LIST_SIZE);
    for (char *rest = list.data, *line; (line = strsep(&rest, "\n"));) {
        struct listed_lock held;
        if (parse_lock(line, &held) && held.inode == file->inode &&
            is_on_device(&held, file->mount) && is_in_the_way(&held, pid, wanted) &&
            held.taker > 0 && !strchr("XZ", procfs_state(held.taker))) {
            add_holder(arena, held.taker, ret);
            ret->are_all &= held.lock.kind == FILE_LOCK_POSIX;
        }
    }
}

void file_locks_find_holders(struct neighbours *neighbours, int pid, const struct descriptor *file,
                             const struct file_lock *wanted, struct file_lock_holders *ret)
{
    *ret = (struct file_lock_holders){.are_all = true, .are_separate = true};
    search_descriptors(neighbours, pid, file, wanted, ret);
    if (!ret->pids.count && file->inode)
        search_system_list(&neighbours->arena, pid, file, wanted, ret);
}
