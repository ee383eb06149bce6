#include "guard/blocks.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "guard/libraries.h"

// NOLINTBEGIN(performance-no-int-to-ptr)

enum { SITES = 1 << 16, SITE_FRAMES = 3, CANARY_SIZE = 32, MAX_REALLOCATIONS = 8 };
/** A small block wastes most of its pages, so together they may have only this much. */
enum { SMALL_BLOCKS_SIZE = 12 << 20 };
/** Sealing costs page faults, so a site's first frees are sealed, and then ever fewer. */
enum { FIRST_SEALED = 8, SEALED_ONE_IN = 256 };

/** A caller, with its innermost Python frames. Sites that collide share their counts. */
static struct site {
    uint16_t live;
    bool was_seen;
    uint32_t frees;
} sites[SITES];
static uint16_t lines[SITES]; // the small blocks of each innermost Python frame's instruction
static size_t live_count, small_count;
static bool is_locked;

size_t blocks_chosen_size;
static int32_t chosen_offset;
static bool chooses_start;

static void lock(void)
{
    while (__atomic_test_and_set(&is_locked, __ATOMIC_ACQUIRE))
        sched_yield();
}

static void unlock(void)
{
    __atomic_clear(&is_locked, __ATOMIC_RELEASE);
}

static void unlock_in_child(void)
{
    unlock();
    state_drop_counts();
    state_count(GUARD_PROCESSES);
}

bool blocks_start(void)
{
    // "end:SIZE:OFFSET" or "start:SIZE:OFFSET"
    const char *placement = getenv(GUARD_PLACEMENT_VARIABLE);
    char *rest = placement ? strchr(placement, ':') : NULL;
    if (rest) {
        chooses_start = *placement == 's';
        blocks_chosen_size = strtoul(rest + 1, &rest, 10);
        chosen_offset = *rest ? (int32_t)strtol(rest + 1, NULL, 10) : 0;
    }
    return slots_start() && pthread_atfork(lock, unlock, unlock_in_child) == 0;
}

static bool is_small(size_t size)
{
    return size < 2 * slots_page_size;
}

/**
 * The fuller the table, the smaller a site's share. So a site that comes late still gets one. A
 * Python line has a share too, as one import of a C++ library can have thousands of sites.
 */
static bool has_share(const struct site *site, uint16_t line, size_t size)
{
    static const unsigned shares[] = {UINT16_MAX, 16, 4, 1, 0};
    static const unsigned line_shares[] = {UINT16_MAX, UINT16_MAX, 64, 16, 0};
    size_t quarters = 4 * live_count / slots_limit;
    if (is_small(size))
        quarters = MAX(quarters, 4 * small_count * slots_page_size / SMALL_BLOCKS_SIZE);
    if (is_small(size) && lines[line] >= line_shares[MIN(quarters, 4)])
        return false;
    return site->live < (is_small(size) && !quarters ? 128 : shares[MIN(quarters, 4)]);
}

static uint16_t index_of(uint64_t pc, const struct guard_frame *frames, int count)
{
    uint64_t hash = pc;
    for (int i = 0; i < count && frames[i].code; i++)
        hash = hash * 31 + frames[i].code * 7 + frames[i].offset;
    return hash * UINT64_C(0x9e3779b97f4a7c15) >> 48;
}

static size_t canary_before(const struct block *block)
{
    return MIN(CANARY_SIZE, block->record.start - slots_first_byte(block));
}

static size_t canary_after(const struct block *block)
{
    const struct guard_block *record = &block->record;
    return MIN(2L * CANARY_SIZE,
               slots_first_byte(block) + slots_room(block) - record->start - record->size);
}

/** Move the block's entry in the address table to `start`. */
static bool place(struct block *block, uint64_t start)
{
    struct leaf *leaf = address_table_need(start);
    if (!leaf)
        return false;
    if (block->record.start)
        *address_table_block(address_table_find(block->record.start), block->record.start) = NULL;
    *address_table_block(leaf, start) = block;
    block->record.start = start;
    return true;
}

static struct block *make_block(const struct request *request, struct site *site, uint16_t line,
                                bool is_chosen, bool *is_zeroed)
{
    size_t size = request->size, alignment = !is_chosen           ? request->alignment
                                             : request->is_object ? BUFFER_ALIGNMENT
                                                                  : 1;
    struct block *block = slots_take(size, is_zeroed);
    if (!block)
        return NULL;
    uint64_t first = slots_first_byte(block);
    if (!place(block, is_chosen && chooses_start
                          ? first
                          : (first + slots_room(block) - size) & -alignment)) {
        slots_give_back(block, true);
        return NULL;
    }
    block->record.size = size;
    block->record.state = GUARD_LIVE;
    block->site = site - sites;
    block->line = line;
    block->is_object = request->is_object;
    block->reallocations = request->before ? request->before->reallocations + 1 : 0;
    memset((char *)block->record.start - canary_before(block), CANARY, canary_before(block));
    if (canary_after(block))
        memset((char *)block->record.start + size, CANARY, canary_after(block));
    site->live++;
    live_count++;
    small_count += is_small(size);
    lines[line] += is_small(size);
    return block;
}

void *blocks_allocate(const struct request *request, struct guard_frame *origin)
{
    struct guard_frame frames[SITE_FRAMES];
    traces_read_frames(frames, SITE_FRAMES);
    *origin = *frames;
    struct site *site = &sites[index_of(request->caller->pc, frames, SITE_FRAMES)];
    uint16_t line = index_of(0, frames, 1);
    bool is_chosen = request->size == blocks_chosen_size && frames->offset == chosen_offset;
    // Each reallocation copies, so a block that keeps growing goes to the heap.
    if (!request->size || request->size > PTRDIFF_MAX || request->alignment > slots_page_size ||
        (!is_chosen && (!has_share(site, line, request->size) ||
                        (request->before && request->before->reallocations >= MAX_REALLOCATIONS))))
        return NULL;
    int code = errno;
    if (!site->was_seen)
        libraries_scan();
    site->was_seen = true;
    bool is_zeroed;
    lock();
    struct block *block = make_block(request, site, line, is_chosen, &is_zeroed);
    unlock();
    errno = code;
    if (!block)
        return NULL;
    traces_record(request->caller, &block->record.allocated_by);
    state_count(GUARD_PAGED_BLOCKS);
    void *start = (void *)block->record.start;
    return request->is_zeroed && !is_zeroed ? memset(start, 0, request->size) : start;
}

static _Noreturn void report(const struct block *block, enum guard_finding_kind kind,
                             int64_t offset, bool is_at_exit)
{
    state_report(&(struct guard_finding){.kind = kind,
                                         .is_at_exit = is_at_exit,
                                         .is_object = block->is_object,
                                         .block = (uintptr_t)block,
                                         .offset = offset});
}

/** The offset of a changed byte of the block's canaries; INT64_MAX if they are whole. */
static int64_t find_dead_canary(const struct block *block)
{
    static const uint8_t whole[2 * CANARY_SIZE] = {[0 ... 2 * CANARY_SIZE - 1] = CANARY};
    const uint8_t *start = (const uint8_t *)block->record.start;
    int64_t offset = (int64_t)block->record.size, step = 1;
    // Even for no bytes, a vector instruction that is aimed at a guard page is slow.
    if (!canary_after(block) || memcmp(start + offset, whole, canary_after(block)) == 0) {
        if (memcmp(start - canary_before(block), whole, canary_before(block)) == 0)
            return INT64_MAX;
        offset = step = -1;
    }
    while (start[offset] == CANARY)
        offset += step;
    return offset;
}

void blocks_expect_live(const struct block *block, const void *pointer)
{
    int64_t offset = (int64_t)((uintptr_t)pointer - block->record.start);
    if (offset || block->record.state != GUARD_LIVE)
        report(block, offset ? GUARD_INNER_FREE : GUARD_DOUBLE_FREE, offset, false);
}

void blocks_free(struct block *block, void *pointer, const struct caller *caller)
{
    blocks_expect_live(block, pointer);
    int64_t offset = find_dead_canary(block);
    if (offset != INT64_MAX)
        report(block, GUARD_DEAD_CANARY, offset, false);
    traces_record(caller, &block->record.freed_by);
    int code = errno;
    lock();
    bool is_live = block->record.state == GUARD_LIVE;
    if (is_live) {
        struct site *site = &sites[block->site];
        site->live--;
        live_count--;
        small_count -= is_small(block->record.size);
        lines[block->line] -= is_small(block->record.size);
        site->frees++;
        slots_give_back(block, site->frees <= FIRST_SEALED || site->frees % SEALED_ONE_IN == 0);
    }
    unlock();
    errno = code;
    if (!is_live)
        report(block, GUARD_DOUBLE_FREE, 0, false);
}

bool blocks_release_spare(void)
{
    lock();
    bool had_any = slots_release_spare();
    unlock();
    return had_any;
}

void blocks_check_at_exit(void)
{
    // exit() may be called by a signal handler that has interrupted this thread's allocation.
    if (__atomic_test_and_set(&is_locked, __ATOMIC_ACQUIRE))
        return;
    for (size_t i = 0; i < pyframes_guard.block_count; i++) {
        int64_t offset =
            slots_at(i)->record.state == GUARD_LIVE ? find_dead_canary(slots_at(i)) : INT64_MAX;
        if (offset != INT64_MAX) {
            unlock();
            report(slots_at(i), GUARD_DEAD_CANARY, offset, true);
        }
    }
    unlock();
}

// NOLINTEND(performance-no-int-to-ptr)
