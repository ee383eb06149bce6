#include "unwinder/target/proc/neighbours.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "unwinder/support/text.h"
#include "unwinder/target/proc/procfs.h"

enum { MAX_DESCRIPTORS = 300000, MAX_GENERATIONS = 256 };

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
    neighbour->is_zombie = stat.state == 'Z';
    neighbour->parent = stat.parent;
    neighbour->group = stat.group;
    neighbour->has_family = true;
    return neighbour;
}

void neighbours_list(struct neighbours *neighbours)
{
    list_pids(neighbours);
    vector_each (neighbour, &neighbours->list)
        family_of(neighbours, neighbour->pid);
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

/** Fails if some may be missing. */
static bool add_openings(struct neighbours *neighbours, struct neighbour *neighbour)
{
    int pid = neighbour->pid;
    AUTO_PROCFS fd = procfs_open("/proc/%d/fd", pid);
    if (!fd.folder || neighbours->descriptors >= MAX_DESCRIPTORS)
        return false;
    size_t before = neighbours->descriptors;
    bool is_whole = true;
    for (char link[PATH_MAX]; is_whole && procfs_next(&fd);) {
        ssize_t length = procfs_entry_link(&fd, link);
        is_whole = ++neighbours->descriptors < MAX_DESCRIPTORS && (length > 0 || errno != EACCES);
        if (length <= 0)
            continue;
        struct opening *opening = arena_alloc(&neighbours->arena, sizeof(*opening));
        *opening =
            (struct opening){pid, fd.number, address_map_get(&neighbours->openings, key_of(link))};
        address_map_put(&neighbours->arena, &neighbours->openings, key_of(link), opening);
    }
    neighbour->shows_none = neighbours->descriptors == before;
    return is_whole;
}

const struct opening *neighbours_openings(struct neighbours *neighbours, const char *link)
{
    if (!neighbours->has_openings) {
        list_pids(neighbours);
        vector_each (neighbour, &neighbours->list)
            neighbour->is_unreadable =
                neighbour->pid != getpid() && !add_openings(neighbours, neighbour);
    }
    neighbours->has_openings = true;
    return address_map_get(&neighbours->openings, key_of(link));
}

/** A process shows no descriptors once its main thread has exited, though its others may run on. */
static bool is_hidden(struct neighbours *neighbours, const struct neighbour *other)
{
    return (other->is_unreadable || other->shows_none) &&
           !family_of(neighbours, other->pid)->has_exited &&
           (other->is_unreadable || other->is_zombie);
}

bool neighbours_may_hide_sharer(struct neighbours *neighbours, int pid)
{
    const struct neighbour *known = family_of(neighbours, pid);
    if (!known || neighbours->descriptors >= MAX_DESCRIPTORS)
        return true;
    vector_each (other, &neighbours->list) {
        if (!is_hidden(neighbours, other))
            continue;
        // The members of a shell's pipeline are in one group, and so is an orphan.
        if (neighbours_is_under(neighbours, other->pid, pid) ||
            (known->group && other->group == known->group &&
             !neighbours_is_under(neighbours, pid, other->pid)))
            return true;
    }
    return false;
}
