#include "debugger/gdb/channel.h"

#include <time.h>
#include <unistd.h>

#include "jit-reader/wire_wait.h"

static struct wire_header request;
static struct buffer request_payload;
/** A request that came in the place of memory. */
static struct wire_header early;
static struct buffer early_payload;
static struct buffer unsent;
static bool is_abandoned;
static void (*last_action)(void);

void channel_on_close(void (*action)(void))
{
    last_action = action;
}

static void receive_bytes(void *ret, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = read(STDIN_FILENO, (char *)ret + done, size - done);
        if (got <= 0 && last_action)
            last_action();
        if (got <= 0)
            _exit(EXIT_SUCCESS);
        done += got;
    }
}

static void receive_early(void)
{
    receive_bytes(&early, sizeof(early));
    if (early.size > WIRE_MAX_SIZE)
        _exit(EXIT_FAILURE);
    buffer_truncate(&early_payload, 0);
    receive_bytes(buffer_extend(&early_payload, early.size), early.size);
}

enum wire_type channel_next_request(const struct buffer **ret)
{
    if (!is_abandoned)
        receive_early();
    is_abandoned = false;
    request = early;
    buffer_deinit(&request_payload);
    request_payload = early_payload;
    *ret = &request_payload;
    early_payload = (struct buffer){0};
    return request.type;
}

const char *channel_current_request(struct wire_header *ret)
{
    *ret = is_abandoned ? early : request;
    return is_abandoned ? early_payload.data : request_payload.data;
}

void channel_repeat_request(const struct wire_header *header, struct buffer payload)
{
    early = *header;
    early_payload = payload;
    is_abandoned = true;
}

/** `rest` is the payload of the last message, if that is too large to copy. */
static void flush(const char *rest, size_t size)
{
    if (!buffer_write_fd(&unsent, STDIN_FILENO) ||
        !buffer_write_fd(&(struct buffer){.data = (char *)rest, .size = size}, STDIN_FILENO))
        _exit(EXIT_SUCCESS);
    buffer_truncate(&unsent, 0);
}

void channel_send(enum wire_type type, uint64_t argument, const void *payload, size_t size)
{
    if (is_abandoned)
        return;
    // Waking the module is slow, so small messages wait for one that it must act on at once.
    size_t joined = size < WIRE_PAGE_SIZE ? size : 0;
    buffer_append(&unsent, &(struct wire_header){type, request.serial, argument, size},
                  sizeof(struct wire_header));
    buffer_append(&unsent, payload, joined);
    if (joined < size || type == WIRE_DONE || type == WIRE_PROGRESS)
        flush((const char *)payload + joined, size - joined);
}

bool channel_has_floating_object(void)
{
    return request.argument;
}

bool channel_was_abandoned(void)
{
    return is_abandoned;
}

const struct buffer *channel_ask(enum wire_type type, uint64_t argument, const void *payload,
                                 size_t size)
{
    static const struct buffer nothing;
    if (is_abandoned || (request.type == WIRE_BLIND_REQUEST && type != WIRE_TAKE_ORDERS))
        return &nothing;
    channel_send(type, argument, payload, size);
    flush(NULL, 0);
    wire_wait_awake(STDIN_FILENO, POLLIN);
    receive_early();
    is_abandoned = early.type != WIRE_MEMORY;
    return is_abandoned ? &nothing : &early_payload;
}

void channel_progress(void)
{
    static time_t last;
    time_t now = time(NULL);
    if (now != last)
        channel_send(WIRE_PROGRESS, 0, NULL, 0);
    last = now;
}
