#include "debugger/pages.h"

#include <string.h>
#include <sys/mman.h>

#include "debugger/channel.h"
#include "unwinder/support/text.h"

_Static_assert((int)WIRE_PAGE_SIZE == TARGET_PAGE_SIZE,
               "the module reads what the engine asks for");

/** The pages after one that is read are often wanted next, as on a stack. */
enum { READ_AHEAD = 4, MAX_FETCHED = 8192 };

static bool is_in_stop;
static uint64_t used[WIRE_MAX_PAGES];
static size_t used_count;
static struct arena arena;
static struct address_map fetched;

/** Reading a page that nobody asked for must cost little, and have no effect, as on a device. */
static bool may_fetch(const struct target *target, uint64_t address)
{
    const struct mapping *mapping = target_mapping(target, address);
    return target->is_local_process && mapping && mapping->protection & PROT_READ &&
           !(mapping->path && text_starts_with(mapping->path, "/dev/"));
}

static void fetch(const uint64_t *addresses, size_t count)
{
    const struct buffer *answer = channel_ask(WIRE_READ, 0, addresses, count * sizeof(*addresses));
    struct wire_page *pages = arena_copy(&arena, answer->data, answer->size);
    for (size_t i = 0; i < answer->size / sizeof(*pages); i++)
        address_map_put(&arena, &fetched, pages[i].address, pages[i].bytes);
}

void pages_forget(void)
{
    arena_deinit(&arena);
    fetched = (struct address_map){0};
}

bool pages_read(struct target *target, uint64_t address, uint8_t *page)
{
    if (!address_map_get(&fetched, address)) {
        uint64_t wanted[READ_AHEAD] = {address};
        size_t count = 1;
        for (uint64_t next = address + TARGET_PAGE_SIZE;
             is_in_stop && count < READ_AHEAD && may_fetch(target, next) &&
             !address_map_get(&fetched, next);
             next += TARGET_PAGE_SIZE)
            wanted[count++] = next;
        fetch(wanted, count);
    }
    const uint8_t *found = address_map_get(&fetched, address);
    if (found)
        memcpy(page, found, TARGET_PAGE_SIZE);
    if (found && is_in_stop && used_count < WIRE_MAX_PAGES)
        used[used_count++] = address;
    if (!is_in_stop || fetched.count > MAX_FETCHED)
        pages_forget();
    return found;
}

void pages_start_stop(const struct target *target)
{
    size_t count = 0;
    for (size_t i = 0; i < used_count; i++)
        if (may_fetch(target, used[i]))
            used[count++] = used[i];
    if (count)
        fetch(used, count);
    used_count = 0;
    is_in_stop = true;
}

void pages_end_stop(void)
{
    pages_forget();
    is_in_stop = false;
}
