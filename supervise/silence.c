#include "supervise/silence.h"

#include <errno.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/param.h>
#include <unistd.h>

#include "collect/pool.h"
#include "supervise/traced.h"
#include "unwinder/support/process.h"
#include "unwinder/target/proc/procfs.h"

enum { CHECKS_PER_LENGTH = 10, LEAST_INTERVAL_MS = 50, LONGEST_INTERVAL_MS = 10000 };
enum { COUNTING_MS = 1000 };

struct counting {
    struct numbers traced;
    bool is_known;
    uint64_t bytes;
};

static void count_bytes(size_t index, struct buffer parts[static POOL_PARTS], void *context)
{
    (void)index;
    const struct counting *counting = context;
    uint64_t bytes = 0;
    vector_each (pid, &counting->traced) {
        AUTO_BUFFER struct buffer counts = {0};
        procfs_read(*pid, "io", &counts);
        const char *field = strstr(buffer_text(&counts), "wchar: ");
        if (!field)
            return;
        bytes += strtoull(field + strlen("wchar: "), NULL, 10);
    }
    buffer_append(parts, &bytes, sizeof(bytes));
}

static void take_count(size_t index, const struct pool_result *result, void *context)
{
    (void)index;
    struct counting *counting = context;
    counting->is_known = result->parts[0].size == sizeof(counting->bytes);
    if (counting->is_known)
        memcpy(&counting->bytes, result->parts[0].data, sizeof(counting->bytes));
}

static int64_t counting_limit(size_t index, void *context)
{
    (void)index, (void)context;
    return COUNTING_MS;
}

/**
 * Whether the traced processes have written to anything since the last call, or may have. A child
 * counts: before Linux 5.7 that blocks during an exec, which may itself be waiting for the tracer.
 */
static bool have_written(struct silence *silence)
{
    struct counting counting = {0};
    AUTO_ARENA struct arena arena = {0};
    counting.traced = traced_list(&arena);
    pool_run(&(struct pool){1, count_bytes, take_count, counting_limit, &counting});
    uint64_t before = silence->bytes_written;
    silence->bytes_written = counting.bytes;
    return !counting.is_known || counting.bytes != before;
}

/** Others may write to the same terminal, log or /dev/null, so an event alone is not enough. */
static bool has_output(struct silence *silence)
{
    // Equal events are merged, but those of two files can alternate until the queue is full.
    enum { MAX_BLOCKS = 16 };
    char events[1 << 16];
    int blocks = 0;
    while (blocks < MAX_BLOCKS && read(silence->events, events, sizeof(events)) > 0)
        blocks++;
    return (blocks || silence->events < 0) && have_written(silence);
}

/** A descriptor that is closed has no output to miss. */
static bool watch(const struct silence *silence, int pid, int fd)
{
    AUTO_FREE char *path = memory_printf("/proc/%d/fd/%d", pid, fd);
    return inotify_add_watch(silence->events, path, IN_MODIFY) >= 0 || errno == ENOENT;
}

void silence_start(struct silence *silence, int command, double seconds)
{
    *silence = (struct silence){.length = (int64_t)(seconds * 1000),
                                .events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
                                .last_output = process_now_ms()};
    if (silence->events < 0 || !watch(silence, command, STDOUT_FILENO) ||
        !watch(silence, command, STDERR_FILENO)) {
        error_report(error_create("warning: the command's output cannot be watched (%s), so a "
                                  "write to any file ends a silence",
                                  strerror(errno)));
        memory_close_fd(&silence->events);
        silence->events = -1;
    }
    have_written(silence);
}

static void note_output(struct silence *silence, bool follows_report)
{
    silence->last_output = process_now_ms();
    silence->is_reported = false;
    silence->follows_report = follows_report;
}

bool silence_is_due(struct silence *silence)
{
    int64_t now = process_now_ms();
    if (now < silence->next_check)
        return false;
    silence->next_check =
        now + MIN(MAX(silence->length / CHECKS_PER_LENGTH, LEAST_INTERVAL_MS), LONGEST_INTERVAL_MS);
    if (has_output(silence))
        note_output(silence, false);
    else if (!silence->is_reported && now - silence->last_output >= silence->length)
        return silence->is_reported = true;
    return false;
}

void silence_pause(struct silence *silence)
{
    if (has_output(silence))
        note_output(silence, false);
    have_written(silence);
}

void silence_resume(struct silence *silence)
{
    // The report, with a write to some socket meanwhile, looks like output. That must not go on.
    if (has_output(silence) && !silence->follows_report)
        note_output(silence, true);
}
