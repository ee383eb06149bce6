#include "debugger/pages.h"

#include <string.h>

#include "debugger/channel.h"
#include "unwinder/support/text.h"

_Static_assert((int)WIRE_PAGE_SIZE == TARGET_PAGE_SIZE,
               "the module reads what the engine asks for");

static uint64_t used[WIRE_MAX_PAGES];
static size_t used_count;
static bool is_in_stop;
static struct buffer fetched; // struct wire_page[], in address order

static int compare_addresses(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

bool pages_read(struct target *target, uint64_t address, uint8_t *page)
{
    (void)target;
    const struct wire_page *found =
        fetched.size ? bsearch(&address, fetched.data, fetched.size / sizeof(*found),
                               sizeof(*found), compare_addresses)
                     : NULL;
    if (!found) {
        const struct buffer *answer = channel_ask(WIRE_READ, 0, &address, sizeof(address));
        if (answer->size != sizeof(*found))
            return false;
        found = (const struct wire_page *)answer->data;
    }
    memcpy(page, found->bytes, TARGET_PAGE_SIZE);
    if (is_in_stop && used_count < WIRE_MAX_PAGES)
        used[used_count++] = address;
    return true;
}

void pages_start_stop(const struct target *target)
{
    size_t count = 0;
    for (size_t i = 0; target->is_local_process && i < used_count; i++) {
        // A device may be mapped there now, and reading one can have effects.
        const struct mapping *mapping = target_mapping(target, used[i]);
        if (mapping && !(mapping->path && text_starts_with(mapping->path, "/dev/")))
            used[count++] = used[i];
    }
    qsort(used, count, sizeof(*used), compare_addresses);
    if (count) {
        const struct buffer *answer = channel_ask(WIRE_READ, 0, used, count * sizeof(*used));
        buffer_append(&fetched, answer->data, answer->size);
    }
    used_count = 0;
    is_in_stop = true;
}

void pages_end_stop(void)
{
    buffer_truncate(&fetched, 0);
    is_in_stop = false;
}
