#include "unwinder/waits/processes/descriptor_waits.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/param.h>

#include "unwinder/support/text.h"
#include "unwinder/target/proc/sockets.h"

/** A poll on more than this is an event loop's, and waits for nothing in particular. */
enum { MAX_WATCHED = 64, MAX_SELECTED = 1024 };
enum { SET_OFD_LOCK_AND_WAIT = 38 }; // old headers lack it

static const enum wait_action actions[] = {
    [CALL_READ] = ACTION_READ,         [CALL_RECEIVE] = ACTION_READ,
    [CALL_WRITE] = ACTION_WRITE,       [CALL_SEND] = ACTION_WRITE,
    [CALL_CONNECT] = ACTION_CONNECT,   [CALL_ACCEPT] = ACTION_ACCEPT,
    [CALL_ON_PATH_AT] = ACTION_UNKNOWN};

/** Without /proc, a descriptor has its number alone. Fails if it is known to be closed. */
static bool watch(struct call_reading *reading, int number, bool is_for_writing)
{
    struct watched_descriptor *watched = vector_push(reading->arena, &reading->clues.watched);
    *watched = (struct watched_descriptor){{.number = number}, is_for_writing};
    return number >= 0 &&
           (!reading->mounts || descriptor_read(reading->mounts, number, &watched->descriptor));
}

static const char *file_system_text(struct arena *arena, const struct mount *mount)
{
    return mount ? arena_printf(arena, "%s from %s, mounted on %s", mount->type, mount->source,
                                mount->point)
                 : NULL;
}

/** Make the wait one on the first descriptor that is watched. */
static void set_wait(struct call_reading *reading, enum wait_kind kind, enum wait_action action)
{
    const struct descriptor *descriptor = &reading->clues.watched.items[0].descriptor;
    struct wait_record *wait = &reading->wait;
    wait->kind = kind;
    wait->action = action;
    wait->object = descriptor->inode;
    wait->has_descriptor = true;
    wait->descriptor = descriptor->number;
    wait->other_descriptors = reading->clues.watched.count - 1;
    wait->name = descriptor->link && *descriptor->link == '/' ? descriptor->link : NULL;
    wait->type = descriptor->kind == DESCRIPTOR_FIFO       ? "FIFO"
                 : descriptor->kind == DESCRIPTOR_TERMINAL ? "terminal"
                                                           : NULL;
    if (descriptor->kind == DESCRIPTOR_FILE &&
        (kind == WAIT_IO || (descriptor->mount && !mount_is_local(descriptor->mount))))
        wait->detail = file_system_text(reading->arena, descriptor->mount);
}

static enum wait_kind kind_of_stream(const struct descriptor *descriptor)
{
    static const enum wait_kind kinds[] = {[DESCRIPTOR_PIPE] = WAIT_PIPE,
                                           [DESCRIPTOR_FIFO] = WAIT_PIPE,
                                           [DESCRIPTOR_SOCKET] = WAIT_SOCKET,
                                           [DESCRIPTOR_TERMINAL] = WAIT_IO,
                                           [DESCRIPTOR_PROCESS] = WAIT_NONE};
    return descriptor->link ? kinds[descriptor->kind] : WAIT_IO;
}

/** A file system that has a server may also wait for it in a sleep that a signal would end. */
static bool waits_on_file_system(const struct call_reading *reading, const struct mount *mount)
{
    return reading->is_uninterruptible || (mount && !mount_is_local(mount));
}

static void read_address_to_connect(struct call_reading *reading)
{
    struct sockaddr_storage address = {0};
    size_t size = MIN((uint32_t)reading->call.arguments[2], sizeof(address));
    if (target_read(reading->target, reading->call.arguments[1], &address, size))
        reading->wait.detail = sockets_address_text(reading->arena, &address, size);
}

static void read_one_descriptor(struct call_reading *reading)
{
    enum call_kind kind = reading->call.kind;
    if (!watch(reading, (int)reading->call.arguments[0], actions[kind] == ACTION_WRITE))
        return;
    const struct descriptor *descriptor = &reading->clues.watched.items[0].descriptor;
    bool is_transfer = kind == CALL_READ || kind == CALL_WRITE;
    if (descriptor->kind == DESCRIPTOR_FILE && waits_on_file_system(reading, descriptor->mount)) {
        set_wait(reading, WAIT_IO, actions[kind]);
        reading->wait.call = reading->call.name;
    } else if (actions[kind] && (!is_transfer || kind_of_stream(descriptor))) {
        set_wait(reading, is_transfer ? kind_of_stream(descriptor) : WAIT_SOCKET, actions[kind]);
        reading->clues.may_have_socket_timeout = true;
    }
    if (kind == CALL_CONNECT)
        read_address_to_connect(reading);
}

bool descriptor_waits_is_poll(enum call_kind kind)
{
    return kind == CALL_POLL || kind == CALL_PPOLL || kind == CALL_SELECT;
}

bool descriptor_waits_poll_has_timeout(const struct blocked_call *call)
{
    return call->kind == CALL_POLL ? (int)call->arguments[2] >= 0
                                   : call->arguments[call->kind == CALL_PPOLL ? 2 : 4] != 0;
}

static bool watch_polled(struct call_reading *reading)
{
    uint64_t entries = reading->call.arguments[0], count = (uint32_t)reading->call.arguments[1];
    struct pollfd entry;
    for (uint64_t i = 0; i < count; i++)
        if (count > MAX_WATCHED ||
            !target_read(reading->target, entries + i * sizeof(entry), &entry, sizeof(entry)) ||
            (entry.fd >= 0 && !watch(reading, entry.fd, !(entry.events & (POLLIN | POLLPRI)))))
            return false;
    return true;
}

static bool watch_selected(struct call_reading *reading)
{
    uint32_t count = reading->call.arguments[0];
    for (int is_for_writing = 0; is_for_writing <= 1; is_for_writing++) {
        uint64_t address = reading->call.arguments[1 + is_for_writing];
        uint8_t set[MAX_SELECTED / CHAR_BIT];
        if (address && (count > MAX_SELECTED ||
                        !target_read(reading->target, address, set, howmany(count, CHAR_BIT))))
            return false;
        for (int number = 0; address && number < (int)count; number++)
            if (isset(set, number) && (reading->clues.watched.count == MAX_WATCHED ||
                                       !watch(reading, number, is_for_writing)))
                return false;
    }
    return true;
}

static void read_poll(struct call_reading *reading)
{
    if (!(reading->call.kind == CALL_SELECT ? watch_selected : watch_polled)(reading) ||
        !reading->clues.watched.count)
        return;
    const struct watched_descriptor *first = reading->clues.watched.items;
    reading->wait.has_timeout = descriptor_waits_poll_has_timeout(&reading->call);
    if (reading->clues.watched.count == 1 && first->descriptor.kind == DESCRIPTOR_PROCESS) {
        reading->wait.kind = WAIT_CHILD;
        return;
    }
    vector_each (watched, &reading->clues.watched)
        if (!kind_of_stream(&watched->descriptor))
            return;
    set_wait(reading, kind_of_stream(&first->descriptor),
             first->is_for_writing ? ACTION_WRITE : ACTION_READ);
}

void descriptor_waits_read_process(struct call_reading *reading, int number)
{
    if (watch(reading, number, false))
        reading->wait.kind = WAIT_CHILD;
}

static bool read_range_lock(struct call_reading *reading, enum file_lock_kind kind)
{
    struct flock wanted;
    if (!target_read(reading->target, reading->call.arguments[2], &wanted, sizeof(wanted)))
        return false;
    uint64_t start = wanted.l_start, length = wanted.l_len;
    struct file_lock *lock = &reading->clues.file_lock;
    *lock = (struct file_lock){kind, wanted.l_type == F_WRLCK, 0, UINT64_MAX};
    // The file's position and size may have changed since the call began.
    reading->clues.range_is_unknown = wanted.l_whence != SEEK_SET;
    if (!reading->clues.range_is_unknown) {
        lock->first = wanted.l_len < 0 ? start + length : start;
        lock->last = wanted.l_len < 0 ? start - 1 : length ? start + length - 1 : UINT64_MAX;
    }
    return true;
}

static void read_file_lock(struct call_reading *reading)
{
    static const char *const types[] = {
        [FILE_LOCK_FLOCK] = "flock", [FILE_LOCK_POSIX] = "POSIX", [FILE_LOCK_OFD] = "OFD"};
    int operation = (int)reading->call.arguments[1];
    if (reading->call.kind == CALL_FLOCK && (operation == LOCK_EX || operation == LOCK_SH))
        reading->clues.file_lock =
            (struct file_lock){FILE_LOCK_FLOCK, operation == LOCK_EX, 0, UINT64_MAX};
    else if (reading->call.kind == CALL_FLOCK ||
             (operation != F_SETLKW && operation != SET_OFD_LOCK_AND_WAIT) ||
             !read_range_lock(reading, operation == F_SETLKW ? FILE_LOCK_POSIX : FILE_LOCK_OFD))
        return;
    if (watch(reading, (int)reading->call.arguments[0], false)) {
        set_wait(reading, WAIT_FILE_LOCK,
                 reading->clues.file_lock.is_exclusive ? ACTION_WRITE : ACTION_READ);
        reading->wait.type = types[reading->clues.file_lock.kind];
    }
}

static const char *path_of_call(struct call_reading *reading)
{
    struct arena *arena = reading->arena;
    bool has_folder = reading->call.kind == CALL_ON_PATH_AT;
    int number = has_folder ? (int)reading->call.arguments[0] : AT_FDCWD;
    const char *path =
        target_string(reading->target, reading->call.arguments[has_folder], PATH_MAX);
    if (!path || *path == '/')
        return arena_strdup(arena, path);
    const char *folder =
        procfs_link(arena, reading->mounts->tid,
                    number == AT_FDCWD ? "cwd" : arena_printf(arena, "fd/%d", number));
    return folder && *path ? arena_printf(arena, "%s/%s", folder[1] ? folder : "", path) : folder;
}

/** By where the kernel says that the thread sleeps, as a look at the path itself might hang. */
static bool is_opening_fifo(const struct call_reading *reading)
{
    AUTO_BUFFER struct buffer place = {0};
    return text_starts_with(reading->call.name, "open") &&
           procfs_read(reading->mounts->tid, "wchan", &place) &&
           text_matches_any(buffer_text(&place), "wait_for_partner* fifo_open pipe_wait");
}

static void read_path(struct call_reading *reading)
{
    const char *path = reading->mounts ? path_of_call(reading) : NULL;
    if (!path)
        return;
    const struct mount *mount = mounts_by_path(reading->mounts, path);
    if (is_opening_fifo(reading)) {
        reading->wait = (struct wait_record){
            .kind = WAIT_PIPE, .action = ACTION_OPEN, .type = "FIFO", .name = path};
    } else if (waits_on_file_system(reading, mount)) {
        reading->wait =
            (struct wait_record){.kind = WAIT_IO, .name = path, .call = reading->call.name};
        // A link may lead from a local file system to the one that is really waited for.
        if (mount && !mount_is_local(mount))
            reading->wait.detail = file_system_text(reading->arena, mount);
    }
}

void descriptor_waits_read(struct call_reading *reading)
{
    enum call_kind kind = reading->call.kind;
    if (descriptor_waits_is_poll(kind))
        read_poll(reading);
    else if (kind == CALL_FLOCK || kind == CALL_FCNTL)
        read_file_lock(reading);
    else if (kind == CALL_ON_PATH || kind == CALL_ON_PATH_AT)
        read_path(reading);
    else if (actions[kind] || kind == CALL_ON_DESCRIPTOR)
        read_one_descriptor(reading);
    reading->wait.is_uninterruptible = reading->is_uninterruptible;
}
