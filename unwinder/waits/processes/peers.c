#include "unwinder/waits/processes/peers.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "unwinder/support/process.h"
#include "unwinder/support/text.h"
#include "unwinder/target/proc/sockets.h"
#include "unwinder/waits/processes/shared_lock_holder.h"
#include "unwinder/waits/processes/wait_clues.h"

enum { MAX_PEERS = 1024, MAX_SEARCH_MS = 5000 };

struct search {
    struct capture *capture;
    int pid;
    struct neighbours own, *neighbours; // the second is for the wait at hand
    struct sockets sockets;
    struct address_map first_waiters; // by semaphore
};

static void add_peer(struct search *search, struct wait_record *wait, int pid)
{
    struct arena *arena = search->capture->arena;
    // A process's descriptors come together, so the last peer is the likeliest.
    for (size_t i = wait->peers.count; i--;)
        if (wait->peers.items[i].pid == pid)
            return;
    if (wait->peers.count == MAX_PEERS) {
        wait->peers_are_complete = false;
        return;
    }
    const char *name = search->capture->target->is_local_process
                           ? arena_strdup(arena, neighbours_name(search->neighbours, pid))
                           : NULL;
    *vector_push(arena, &wait->peers) = (struct peer){pid, name, pid == search->pid};
}

static bool is_same_fifo(const struct opening *opening, const struct descriptor *fifo)
{
    AUTO_ARENA struct arena arena = {0};
    struct descriptor other;
    return descriptor_read(&(struct mounts){.arena = &arena, .tid = opening->tid}, opening->number,
                           &other) &&
           other.kind == DESCRIPTOR_FIFO && other.inode == fifo->inode &&
           strcmp(other.mount->device, fifo->mount->device) == 0;
}

/** Returns whether all who can end a wait on it were found. */
static bool add_pipe_peers(struct search *search, struct wait_record *wait,
                           const struct watched_descriptor *watched)
{
    const struct descriptor *pipe = &watched->descriptor;
    bool has_any = false;
    for (const struct opening *opening = neighbours_openings(search->neighbours, pipe->link);
         opening; opening = opening->next) {
        int access = pipe->kind == DESCRIPTOR_PIPE
                         ? opening->access
                         : descriptor_access(opening->tid, opening->number);
        if (access < 0 || access == (watched->is_for_writing ? O_WRONLY : O_RDONLY) ||
            (pipe->kind == DESCRIPTOR_FIFO && !is_same_fifo(opening, pipe)))
            continue;
        add_peer(search, wait, opening->pid);
        has_any |= opening->pid != search->pid || watched->is_for_writing;
    }
    // Anyone may yet open a FIFO. A pipe that only its reader can write may be a signal handler's.
    return has_any && pipe->kind == DESCRIPTOR_PIPE;
}

static void describe_socket(struct snapshot *snapshot, struct wait_record *wait,
                            const struct socket_end *end)
{
    wait->is_unaccepted = end->is_unaccepted;
    if (end->is_listening || end->is_connecting)
        wait->action = end->is_listening ? ACTION_ACCEPT : ACTION_CONNECT;
    if (end->peer)
        wait->detail = arena_strdup(&snapshot->arena, end->peer);
    if (wait->clues->owner)
        return;
    wait->type = end->type;
    wait->name = wait->detail ? NULL : arena_strdup(&snapshot->arena, end->own);
}

/** Another reader holds a copy of a socket for a moment, to ask for its timeout. */
static bool is_borrower(int pid)
{
    AUTO_ARENA struct arena arena = {0};
    const char *name = procfs_name(&arena, pid);
    return !name || text_starts_with(name, "pyframes");
}

static bool add_socket_peers(struct search *search, struct wait_record *wait,
                             const struct watched_descriptor *watched)
{
    struct socket_end end;
    sockets_describe(&search->sockets, &watched->descriptor, &end);
    if (watched == wait->clues->watched.items)
        describe_socket(search->capture->snapshot, wait, &end);
    if (!end.peer_inode)
        return false;
    AUTO_FREE char *link = memory_printf("socket:[%" PRIu64 "]", end.peer_inode);
    bool has_any = false;
    for (const struct opening *opening = neighbours_openings(search->neighbours, link); opening;
         opening = opening->next) {
        if (is_borrower(opening->pid))
            continue;
        add_peer(search, wait, opening->pid);
        has_any |= opening->pid != search->pid || watched->is_for_writing;
    }
    int64_t timeout = 0;
    if (wait->clues->may_have_socket_timeout &&
        !sockets_read_timeout(&search->sockets, search->pid, &watched->descriptor,
                              watched->is_for_writing ? SO_SNDTIMEO : SO_RCVTIMEO, &timeout))
        return false;
    wait->has_timeout |= timeout > 0;
    // As for a pipe, a socket whose both ends are here may be a signal handler's.
    return has_any && strcmp(end.type, "UDP") != 0;
}

static void find_stream_peers(struct search *search, struct wait_record *wait)
{
    vector_each (watched, &wait->clues->watched) {
        enum descriptor_kind kind = watched->descriptor.kind;
        bool is_complete = kind == DESCRIPTOR_SOCKET ? add_socket_peers(search, wait, watched)
                           : kind == DESCRIPTOR_PIPE || kind == DESCRIPTOR_FIFO
                               ? add_pipe_peers(search, wait, watched)
                               : false;
        wait->peers_are_complete &= is_complete;
    }
    vector_each (peer, &wait->peers)
        wait->peers_are_complete =
            wait->peers_are_complete && !neighbours_may_hide_sharer(search->neighbours, peer->pid);
    wait->peers_are_complete =
        wait->peers_are_complete && !neighbours_may_hide_sharer(search->neighbours, search->pid);
}

static void find_file_lock_holders(struct search *search, struct wait_record *wait)
{
    const struct wait_clues *clues = wait->clues;
    struct file_lock_holders holders;
    if (clues->range_is_unknown)
        return;
    file_locks_find_holders(search->neighbours, search->pid, &clues->watched.items[0].descriptor,
                            &clues->file_lock, &holders);
    vector_each (pid, &holders.pids)
        add_peer(search, wait, *pid);
    // A process that polls for the lock may also give up, or break it.
    wait->peers_are_complete &= holders.are_all && wait->has_descriptor;
    wait->needs_all = holders.are_separate && holders.pids.count > 1;
}

static bool is_chosen(const struct search *search, const struct wait_clues *clues,
                      const struct neighbour *other)
{
    // A fork server's children are waited for by its own parent.
    if (clues->child_choice == CHILD_BY_PID)
        return procfs_inner_id(other->pid, "NSpid", other->pid) == clues->child_id;
    if (other->parent != search->pid)
        return false;
    const struct neighbour *self = address_map_get(&search->neighbours->by_pid, search->pid);
    return clues->child_choice == CHILD_ANY ||
           (clues->child_id ? procfs_inner_id(other->pid, "NSpgid", other->group) == clues->child_id
                            : self && other->group == self->group);
}

static void find_children(struct search *search, struct wait_record *wait)
{
    const struct target *target = search->capture->target;
    const struct wait_clues *clues = wait->clues;
    if (clues->watched.count) {
        if (clues->watched.items[0].descriptor.pid)
            add_peer(search, wait, clues->watched.items[0].descriptor.pid);
    } else if (clues->child_choice == CHILD_BY_PID &&
               (!target->is_local_process ||
                procfs_inner_id(search->pid, "NSpid", search->pid) == search->pid)) {
        add_peer(search, wait, clues->child_id);
    } else if (target->is_local_process) {
        neighbours_list(search->neighbours);
        vector_each (other, &search->neighbours->list)
            if (neighbours_is_under(search->neighbours, other->pid, search->pid) &&
                is_chosen(search, clues, other))
                add_peer(search, wait, other->pid);
    }
}

static void find_lock_holder(struct search *search, int waiter, struct wait_record *wait)
{
    const struct shared_lock *lock = &wait->clues->shared_lock;
    struct shared_lock_holder *holder = address_map_get(&search->first_waiters, lock->semaphore);
    if (!holder) {
        holder = arena_alloc(search->capture->arena, sizeof(*holder));
        shared_lock_holder_find(search->capture->target, waiter, search->neighbours, lock, holder);
        // A process that is newer than the shared list may have it.
        if (holder->none_has_it && search->neighbours != &search->own)
            shared_lock_holder_find(search->capture->target, waiter, &search->own, lock, holder);
        address_map_put(search->capture->arena, &search->first_waiters, lock->semaphore, holder);
    }
    wait->holder_may_be_killed = holder->none_has_it;
    if (!holder->pid)
        return;
    add_peer(search, wait, holder->pid);
    wait->holder_tid = holder->tid;
    wait->peers_are_complete = holder->must_release;
}

/** What was read for many processes at once serves, unless the wait is on something newer. */
static struct neighbours *neighbours_for(struct search *search, const struct wait_record *wait)
{
    struct neighbours *shared =
        wait->kind == WAIT_SEMAPHORE ? neighbours_shared(search->pid, 0, NULL) : NULL;
    vector_each (watched, &wait->clues->watched)
        if (!watched->descriptor.link ||
            !(shared = neighbours_shared(search->pid, watched->descriptor.number,
                                         watched->descriptor.link)))
            break;
    return shared && wait->kind != WAIT_FILE_LOCK ? shared : &search->own;
}

static void find_for(struct search *search, struct thread *thread)
{
    struct wait_record *wait = &thread->stack.wait;
    bool is_local = search->capture->target->is_local_process;
    search->neighbours = neighbours_for(search, wait);
    wait->peers_are_complete = is_local;
    if (wait->kind == WAIT_CHILD)
        find_children(search, wait);
    else if (is_local && wait->kind == WAIT_FILE_LOCK)
        find_file_lock_holders(search, wait);
    else if (is_local && (wait->kind == WAIT_PIPE || wait->kind == WAIT_SOCKET))
        find_stream_peers(search, wait);
    else if (is_local && wait->kind == WAIT_SEMAPHORE && wait->clues->shared_lock.object)
        find_lock_holder(search, thread->os.tid, wait);
    wait->peers_are_complete &= wait->peers.count > 0;
    if (wait->peers.count == 1 && !wait->peers.items[0].is_self)
        wait->holder_pid = wait->peers.items[0].pid;
}

static int compare_peers(const void *a, const void *b)
{
    return ((const struct peer *)a)->pid - ((const struct peer *)b)->pid;
}

void peers_find(struct capture *capture)
{
    struct search search = {
        .capture = capture, .pid = capture->target->pid, .sockets.arena = &search.own.arena};
    int64_t deadline = process_now_ms() + MAX_SEARCH_MS;
    vector_each (thread, &capture->threads) {
        struct wait_record *wait = &thread->stack.wait;
        if (wait->clues && process_now_ms() > deadline) {
            target_warn(capture->target, "after %d s, no more waits are traced to their other ends",
                        MAX_SEARCH_MS / 1000);
        } else if (wait->clues) {
            find_for(&search, thread);
            vector_sort(&wait->peers, compare_peers);
            if (capture->options.progress)
                capture->options.progress();
        }
        wait->clues = NULL;
    }
    arena_deinit(&search.own.arena);
}
