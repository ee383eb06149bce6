#include "unwinder/target/proc/neighbours.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "unwinder/support/text.h"
#include "unwinder/target/proc/procfs.h"

enum { MAX_DESCRIPTORS = 300000, MAX_GENERATIONS = 256 };

static struct neighbours shared;

static void list_pids(struct neighbours *neighbours)
{
    if (neighbours->list.count)
        return;
    procfs_each (process, "/proc")
        vector_push(&neighbours->arena, &neighbours->list)->pid = process.number;
    vector_each (neighbour, &neighbours->list)
        address_map_put(&neighbours->arena, &neighbours->by_pid, neighbour->pid, neighbour);
}

static const struct neighbour *family_of(struct neighbours *neighbours, int pid)
{
    list_pids(neighbours);
    struct neighbour *neighbour = address_map_get(&neighbours->by_pid, pid);
    if (!neighbour || neighbour->has_family)
        return neighbour;
    struct procfs_stat stat;
    // A process whose main thread has exited is shown as a zombie too.
    neighbour->has_exited =
        !procfs_read_stat(pid, &stat) || (stat.state == 'Z' && stat.threads < 2);
    neighbour->parent = stat.parent;
    neighbour->group = stat.group;
    neighbour->name = procfs_name(&neighbours->arena, pid);
    neighbour->has_family = true;
    return neighbour;
}

void neighbours_list(struct neighbours *neighbours)
{
    list_pids(neighbours);
    vector_each (neighbour, &neighbours->list)
        family_of(neighbours, neighbour->pid);
}

const char *neighbours_name(struct neighbours *neighbours, int pid)
{
    const struct neighbour *neighbour = family_of(neighbours, pid);
    return neighbour ? neighbour->name : NULL;
}

bool neighbours_is_under(struct neighbours *neighbours, int pid, int ancestor)
{
    const struct neighbour *at = family_of(neighbours, pid);
    for (int i = 0; at && i < MAX_GENERATIONS; i++, at = family_of(neighbours, at->parent))
        if (at->parent == ancestor)
            return true;
    return false;
}

static uint64_t key_of(const char *link)
{
    return address_map_text(text_basename(link));
}

/** The link's own permissions say how the descriptor was opened. -1 for neither way. */
static int access_of(const struct procfs_entry *fd)
{
    struct stat status;
    if (fstatat(dirfd(fd->folder), fd->name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return -1;
    return status.st_mode & S_IWUSR   ? (status.st_mode & S_IRUSR ? O_RDWR : O_WRONLY)
           : status.st_mode & S_IRUSR ? O_RDONLY
                                      : -1;
}

/** As thread `tid` of the process shows them. Fails if some may be missing. */
static bool add_openings(struct neighbours *neighbours, int pid, int tid)
{
    AUTO_PROCFS fd = procfs_open("/proc/%d/fd", tid);
    if (!fd.folder || neighbours->descriptors >= MAX_DESCRIPTORS)
        return false;
    bool is_whole = true;
    for (char link[PATH_MAX]; is_whole && procfs_next(&fd);) {
        ssize_t length = procfs_entry_link(&fd, link);
        is_whole = ++neighbours->descriptors < MAX_DESCRIPTORS && (length > 0 || errno != EACCES);
        if (length <= 0)
            continue;
        struct opening *opening = arena_alloc(&neighbours->arena, sizeof(*opening));
        *opening = (struct opening){pid, tid, fd.number,
                                    text_starts_with(link, "pipe:") ? access_of(&fd) : -1,
                                    address_map_get(&neighbours->openings, key_of(link))};
        address_map_put(&neighbours->arena, &neighbours->openings, key_of(link), opening);
    }
    return is_whole;
}

/** A main thread that has exited shows no descriptors, though the others may run on. */
static bool search_process(struct neighbours *neighbours, int pid)
{
    size_t before = neighbours->descriptors;
    bool is_whole = add_openings(neighbours, pid, pid);
    if (neighbours->descriptors > before || procfs_state(pid) != 'Z')
        return is_whole;
    procfs_each (task, "/proc/%d/task", pid)
        if (task.number != pid && neighbours->descriptors == before)
            is_whole =
                add_openings(neighbours, pid, task.number) || procfs_state(task.number) == 'X';
    return is_whole;
}

const struct opening *neighbours_openings(struct neighbours *neighbours, const char *link)
{
    list_pids(neighbours);
    for (size_t i = 0; !neighbours->has_openings && i < neighbours->list.count; i++) {
        struct neighbour *neighbour = &neighbours->list.items[i];
        neighbour->is_unreadable =
            neighbour->pid != getpid() && !search_process(neighbours, neighbour->pid);
        if (neighbour->is_unreadable && !family_of(neighbours, neighbour->pid)->has_exited)
            *vector_push(&neighbours->arena, &neighbours->hidden) = neighbour;
    }
    neighbours->has_openings = true;
    return address_map_get(&neighbours->openings, key_of(link));
}

void neighbours_share(bool is_wanted)
{
    arena_deinit(&shared.arena);
    shared = (struct neighbours){0};
    if (!is_wanted)
        return;
    neighbours_list(&shared);
    neighbours_openings(&shared, "");
}

struct neighbours *neighbours_shared(int pid, int number, const char *link)
{
    const struct neighbour *known = address_map_get(&shared.by_pid, pid);
    if (!known || !link)
        return known ? &shared : NULL;
    for (const struct opening *opening = address_map_get(&shared.openings, key_of(link)); opening;
         opening = opening->next)
        if (opening->pid == pid && opening->number == number)
            return &shared;
    // A search that ran out of room would do so again.
    return known->is_unreadable ? &shared : NULL;
}

bool neighbours_may_hide_sharer(struct neighbours *neighbours, int pid)
{
    const struct neighbour *known = family_of(neighbours, pid);
    if (!known || neighbours->descriptors >= MAX_DESCRIPTORS)
        return true;
    vector_each (hidden, &neighbours->hidden) {
        const struct neighbour *other = *hidden;
        // The members of a shell's pipeline are in one group, and so is an orphan.
        bool is_kin = neighbours_is_under(neighbours, other->pid, pid) ||
                      (known->group && other->group == known->group &&
                       !neighbours_is_under(neighbours, pid, other->pid));
        // It may only have been ending when it was searched.
        if (is_kin && procfs_state(other->pid) != 'X')
            return true;
    }
    return false;
}
