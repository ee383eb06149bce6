#include "debugger/worker/restart.h"

#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "debugger/gdb/channel.h"
#include "unwinder/support/quarantine.h"

/** The new worker finds a file here: `handed`, the request's payload, and then the maps. */
enum { HANDOVER_FD = STDOUT_FILENO, MAP_COUNT = 5 };

static struct {
    struct quarantine quarantine;
    struct session_record record;
    struct wire_header request;
    uint64_t secret[COUNT_OF(address_map_secret)];
} handed;

struct handed_entry {
    uint64_t map, key, size;
};

static struct session *watched;

static struct address_map *map_numbered(size_t number)
{
    struct address_map *const maps[MAP_COUNT] = {&watched->offered, &watched->dropped,
                                                 &watched->taken_names, &watched->breakpoint_names,
                                                 &watched->loop_owners};
    return maps[number];
}

static void put(const void *data, size_t size)
{
    if (!buffer_write_fd(&(struct buffer){.data = (char *)data, .size = size}, HANDOVER_FD))
        _exit(EXIT_FAILURE);
}

/** This runs in a signal handler, perhaps with a damaged heap, so it makes only system calls. */
static void restart(void)
{
    const char *payload = channel_current_request(&handed.request);
    if (dup2((int)syscall(SYS_memfd_create, "pyframes", 0), HANDOVER_FD) < 0)
        _exit(EXIT_FAILURE);
    put(&handed, sizeof(handed));
    put(payload, handed.request.size);
    for (size_t number = 0; number < MAP_COUNT; number++) {
        const struct address_map *map = map_numbered(number);
        for (size_t i = 0; i < map->capacity; i++) {
            const char *text = map->entries[i].value;
            if (!text)
                continue;
            put(&(struct handed_entry){number, map->entries[i].key, strlen(text)},
                sizeof(struct handed_entry));
            put(text, strlen(text));
        }
    }
    execv("/proc/self/exe", (char *[]){"pyframes", "worker", RESTART_ARGUMENT, NULL});
    _exit(EXIT_FAILURE);
}

static void get(void *ret, size_t size)
{
    if (read(HANDOVER_FD, ret, size) != (ssize_t)size)
        _exit(EXIT_FAILURE);
}

static void resume(struct session *session)
{
    prctl(PR_SET_NAME, "pyframes");
    lseek(HANDOVER_FD, 0, SEEK_SET);
    get(&handed, sizeof(handed));
    session->record = handed.record;
    memcpy(address_map_secret, handed.secret, sizeof(handed.secret));
    struct buffer payload = {0};
    get(buffer_extend(&payload, handed.request.size), handed.request.size);
    channel_repeat_request(&handed.request, payload);
    for (struct handed_entry entry; read(HANDOVER_FD, &entry, sizeof(entry)) == sizeof(entry);) {
        char *text = arena_alloc(&session->arena, entry.size + 1);
        get(text, entry.size);
        address_map_put(&session->arena, map_numbered(entry.map % MAP_COUNT), entry.key, text);
    }
}

void restart_watch(struct session *session, bool is_resuming)
{
    watched = session;
    if (is_resuming)
        resume(session);
    memcpy(handed.secret, address_map_secret, sizeof(handed.secret));
    quarantine_watch(&handed.quarantine, restart);
}

void restart_commit(void)
{
    handed.record = watched->record;
}
