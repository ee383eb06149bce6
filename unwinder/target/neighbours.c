#include "unwinder/target/neighbours.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "unwinder/support/text.h"
#include "unwinder/target/procfs.h"

enum { MAX_DESCRIPTORS = 300000, MAX_GENERATIONS = 256 };

static void list_pids(struct neighbours *neighbours)
{
    struct numbers pids = {0};
    if (neighbours->list.count)
        return;
    procfs_list_numbers(&neighbours->arena, "/proc", &pids);
    vector_each (pid, &pids)
        vector_push(&neighbours->arena, &neighbours->list)->pid = *pid;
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
    const char *name = text_basename(link);
    return address_map_hash(name, strlen(name));
}

/** Fails if some may be missing. */
static bool add_openings(struct neighbours *neighbours, struct neighbour *neighbour)
{
    int pid = neighbour->pid;
    AUTO_FREE char *path = memory_printf("/proc/%d/fd", pid);
    DIR *folder = neighbours->descriptors < MAX_DESCRIPTORS ? opendir(path) : NULL;
    if (!folder)
        return false;
    size_t before = neighbours->descriptors;
    bool is_whole = true;
    for (struct dirent *entry; is_whole && (entry = readdir(folder));) {
        char link[PATH_MAX];
        if (entry->d_name[0] == '.')
            continue;
        ssize_t length = readlinkat(dirfd(folder), entry->d_name, link, sizeof(link) - 1);
        is_whole = ++neighbours->descriptors < MAX_DESCRIPTORS && (length > 0 || errno != EACCES);
        if (length <= 0)
            continue;
        link[length] = '\0';
        struct opening *opening = arena_alloc(&neighbours->arena, sizeof(*opening));
        *opening = (struct opening){pid, (int)strtol(entry->d_name, NULL, 10),
                                    address_map_get(&neighbours->openings, key_of(link))};
        address_map_put(&neighbours->arena, &neighbours->openings, key_of(link), opening);
    }
    closedir(folder);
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
