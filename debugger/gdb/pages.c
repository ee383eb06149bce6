#include "debugger/gdb/pages.h"

#include <string.h>
#include <sys/mman.h>

#include "debugger/gdb/channel.h"
#include "unwinder/support/text.h"

_Static_assert((int)WIRE_PAGE_SIZE == TARGET_PAGE_SIZE,
               "the module reads what the engine asks for");

/** The pages after one that is read are often wanted next, as on a stack. */
enum { READ_AHEAD = 4, MAX_FETCHED = 8192 };

static struct pages_habit *habit; // NULL outside a stop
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

static void forget_fetched(void)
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
             habit && count < READ_AHEAD && may_fetch(target, next) &&
             !address_map_get(&fetched, next);
             next += TARGET_PAGE_SIZE)
            wanted[count++] = next;
        fetch(wanted, count);
    }
    const uint8_t *found = address_map_get(&fetched, address);
    if (found)
        memcpy(page, found, TARGET_PAGE_SIZE);
    if (found && habit && habit->count < WIRE_MAX_PAGES)
        habit->used[habit->count++] = address;
    if (!habit || fetched.count > MAX_FETCHED)
        forget_fetched();
    return found;
}

void pages_start_stop(const struct target *target, struct pages_habit *own)
{
    size_t count = 0;
    for (size_t i = 0; i < own->count; i++)
        if (may_fetch(target, own->used[i]))
            own->used[count++] = own->used[i];
    if (count)
        fetch(own->used, count);
    own->count = 0;
    habit = own;
}

void pages_end_stop(void)
{
    forget_fetched();
    habit = NULL;
}

void pages_note_write(uint64_t address, const void *data, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        uint8_t *page = address_map_get(&fetched, (address + i) & -(uint64_t)TARGET_PAGE_SIZE);
        if (page)
            page[(address + i) % TARGET_PAGE_SIZE] = ((const uint8_t *)data)[i];
    }
}
