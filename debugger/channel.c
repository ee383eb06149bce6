#include "debugger/channel.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

static struct wire_header request;
static struct buffer request_payload;
/** A request that came in the place of memory. */
static struct wire_header early;
static struct buffer early_payload;
static bool is_abandoned;

static void receive_bytes(void *ret, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = read(STDIN_FILENO, (char *)ret + done, size - done);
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

void channel_send(enum wire_type type, uint64_t argument, const void *payload, size_t size)
{
    if (is_abandoned)
        return;
    AUTO_BUFFER struct buffer message = {0};
    buffer_append(&message, &(struct wire_header){type, request.serial, argument, size},
                  sizeof(struct wire_header));
    buffer_append(&message, payload, size);
    if (!buffer_write_fd(&message, STDIN_FILENO))
        _exit(EXIT_SUCCESS);
}

bool channel_was_abandoned(void)
{
    return is_abandoned;
}

/** Fails unless the module answers with just `size` bytes. */
static bool ask(enum wire_type type, uint64_t argument, void *ret, size_t size)
{
    if (is_abandoned || request.type == WIRE_BLIND_REQUEST)
        return false;
    channel_send(type, argument, NULL, 0);
    receive_early();
    is_abandoned = early.type != WIRE_MEMORY;
    if (is_abandoned || early.size != size)
        return false;
    memcpy(ret, early_payload.data, size);
    return true;
}

bool channel_read_page(struct target *target, uint64_t address, uint8_t *page)
{
    (void)target;
    return ask(WIRE_READ, address, page, TARGET_PAGE_SIZE);
}

bool channel_read_registers(int tid, uint8_t *set, size_t size)
{
    return ask(WIRE_READ_REGISTERS, tid, set, size);
}

void channel_progress(void)
{
    static time_t last;
    time_t now = time(NULL);
    if (now != last)
        channel_send(WIRE_PROGRESS, 0, NULL, 0);
    last = now;
}
