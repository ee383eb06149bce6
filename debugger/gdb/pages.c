#include "debugger/gdb/pages.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "debugger/gdb/channel.h"
#include "unwinder/support/text.h"
#include "unwinder/target/proc/sandbox.h"

_Static_assert((int)WIRE_PAGE_SIZE == TARGET_PAGE_SIZE,
               "the module reads what the engine asks for");

/** The pages after one that is read are often wanted next, as on a stack. */
enum { READ_AHEAD = 4, MAX_FETCHED = 8192 };

static struct pages_habit *habit; // NULL outside a stop
static struct arena arena;
static struct address_map fetched;
static int fetched_pid;

/** Reading a page that nobody asked for must cost little, and have no effect, as on a device. */
static bool may_fetch(const struct target *target, uint64_t address)
{
    const struct mapping *mapping = target_mapping(target, address);
    return target->is_local_process && mapping && mapping->protection & PROT_READ &&
           !(mapping->path && text_starts_with(mapping->path, "/dev/"));
}

/** The list of mappings may be old, so the kernel is asked. */
static bool is_unmapped(int pid, uint64_t address)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it is an address in the target
    struct iovec here = {&(char){0}, 1}, there = {(void *)address, 1};
    return process_vm_readv(pid, &here, 1, &there, 1, 0) < 0 && errno == EFAULT;
}

/**
 * Where Yama allows, the worker reads data itself, which is quicker. Code may have breakpoints in
 * it, which only the debugger can hide. Leaves the addresses that are still to be read.
 */
static size_t fetch_directly(const struct target *target, uint64_t *addresses, size_t count)
{
    static int refusing; // the last process that could not be read so
    struct iovec there[WIRE_MAX_PAGES];
    size_t direct = 0, left = 0;
    if (!target->is_local_process || target->pid == refusing ||
        sandbox_forbids(SYS_process_vm_readv))
        return count;
    for (size_t i = 0; i < count; i++) {
        const struct mapping *mapping = target_mapping(target, addresses[i]);
        if (mapping && !(mapping->protection & PROT_EXEC))
            // NOLINTNEXTLINE(performance-no-int-to-ptr): it is an address in the target
            there[direct++] = (struct iovec){(void *)addresses[i], WIRE_PAGE_SIZE};
        else if (mapping || !is_unmapped(target->pid, addresses[i]))
            addresses[left++] = addresses[i];
    }
    struct iovec here = {arena_alloc(&arena, direct * WIRE_PAGE_SIZE), direct * WIRE_PAGE_SIZE};
    ssize_t size = direct ? process_vm_readv(target->pid, &here, 1, there, direct, 0) : 0;
    refusing = size < 0 && errno != EFAULT ? target->pid : 0;
    for (size_t i = 0; i < direct; i++) {
        if ((ssize_t)i < size / WIRE_PAGE_SIZE)
            address_map_put(&arena, &fetched, (uintptr_t)there[i].iov_base,
                            (char *)here.iov_base + i * WIRE_PAGE_SIZE);
        else
            addresses[left++] = (uintptr_t)there[i].iov_base;
    }
    return left;
}

static void fetch(const struct target *target, uint64_t *addresses, size_t count)
{
    if (!(count = fetch_directly(target, addresses, count)))
        return;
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

/** To find which process has asked a question, several are read at one stop. */
static void select_process(const struct target *target)
{
    if (target->pid != fetched_pid)
        forget_fetched();
    fetched_pid = target->pid;
}

bool pages_read(struct target *target, uint64_t address, uint8_t *page)
{
    select_process(target);
    if (!address_map_get(&fetched, address)) {
        uint64_t wanted[READ_AHEAD] = {address};
        size_t count = 1;
        for (uint64_t next = address + TARGET_PAGE_SIZE;
             habit && count < READ_AHEAD && may_fetch(target, next) &&
             !address_map_get(&fetched, next);
             next += TARGET_PAGE_SIZE)
            wanted[count++] = next;
        fetch(target, wanted, count);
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
    select_process(target);
    size_t count = 0;
    for (size_t i = 0; i < own->count; i++)
        if (may_fetch(target, own->used[i]))
            own->used[count++] = own->used[i];
    fetch(target, own->used, count);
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
