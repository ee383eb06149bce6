#include "guard/slots.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "guard/address_table.h"

// NOLINTBEGIN(performance-no-int-to-ptr)

enum { INSTALL_GUARD = 102 }; // MADV_GUARD_INSTALL, of Linux 6.13
enum { DEFAULT_MAP_COUNT = 65530, EXACT_CLASSES = 16, CLASSES = 8 * 64, MAX_PROBES = 4 };
enum { CACHE_FLOOR = 8 << 20, MAX_SEALED_SIZE = 1 << 30 };

struct list {
    struct block *oldest, *newest;
    size_t count, size;
};

size_t slots_page_size, slots_limit;
static struct list unused, cached, sealed, classes[CLASSES];
static size_t live_size, peak_size, max_sealed_size;
static bool has_guard_advice;

static struct link *link_in(const struct list *list, struct block *block)
{
    return list == &unused || list == &cached || list == &sealed ? &block->by_age : &block->by_size;
}

static void append(struct list *list, struct block *block)
{
    *link_in(list, block) = (struct link){.older = list->newest};
    *(list->newest ? &link_in(list, list->newest)->newer : &list->oldest) = block;
    list->newest = block;
    list->count++;
    list->size += block->record.mapping_size;
}

static struct block *take_out(struct list *list, struct block *block)
{
    struct link link = *link_in(list, block);
    *(link.older ? &link_in(list, link.older)->newer : &list->oldest) = link.newer;
    *(link.newer ? &link_in(list, link.newer)->older : &list->newest) = link.older;
    list->count--;
    list->size -= block->record.mapping_size;
    return block;
}

/** Large sizes share a class if they differ by under an eighth. */
static struct list *class_of(size_t room)
{
    size_t pages = room / slots_page_size;
    int shift = pages < EXACT_CLASSES ? 0 : 60 - __builtin_clzl(pages);
    return &classes[8L * shift + (pages >> shift)];
}

static size_t read_map_count(void)
{
    char text[24] = {0};
    int fd = open("/proc/sys/vm/max_map_count", O_RDONLY | O_CLOEXEC);
    bool is_read = fd >= 0 && read(fd, text, sizeof(text) - 1) > 0;
    if (fd >= 0)
        close(fd);
    return is_read ? strtoul(text, NULL, 10) : DEFAULT_MAP_COUNT;
}

bool slots_start(void)
{
    slots_page_size = getpagesize();
    max_sealed_size = MIN(MAX_SEALED_SIZE, state_budget());
    // A slot can take three mappings, and the program must keep over half of them.
    slots_limit =
        MIN(GUARD_MAX_BLOCKS, MIN(read_map_count() / 7, state_budget() / (3 * slots_page_size)));
    has_guard_advice = !getenv("PYFRAMES_GUARD_MPROTECT") && madvise(NULL, 0, INSTALL_GUARD) == 0;
    pyframes_guard.block_stride = sizeof(struct block);
    pyframes_guard.blocks = (uintptr_t)state_map(slots_limit * sizeof(struct block));
    return pyframes_guard.blocks;
}

/** The pages lose their contents. */
static bool forbid(uint64_t start, size_t size)
{
    if (has_guard_advice && madvise((void *)start, size, INSTALL_GUARD) == 0)
        return true;
    madvise((void *)start, size, MADV_DONTNEED);
    return mprotect((void *)start, size, PROT_NONE) == 0;
}

static void unmap(struct block *block)
{
    struct leaf *leaf = address_table_find(block->record.start);
    if (leaf && *address_table_block(leaf, block->record.start) == block)
        *address_table_block(leaf, block->record.start) = NULL;
    block->record.state = GUARD_UNUSED;
    munmap((void *)block->record.mapping, block->record.mapping_size);
    append(&unused, block);
}

static void seal(struct block *block)
{
    if (!forbid(slots_first_byte(block), slots_room(block))) {
        unmap(block);
        return;
    }
    block->record.state = GUARD_SEALED;
    append(&sealed, block);
    while (sealed.count > slots_limit / 4 || sealed.size > max_sealed_size)
        unmap(take_out(&sealed, sealed.oldest));
}

static struct block *uncache(struct block *block)
{
    return take_out(class_of(slots_room(block)), take_out(&cached, block));
}

static struct block *find_record(void)
{
    if (!unused.count && pyframes_guard.block_count < slots_limit)
        return slots_at(pyframes_guard.block_count++);
    if (!unused.count && (cached.count || sealed.count))
        unmap(cached.count ? uncache(cached.oldest) : take_out(&sealed, sealed.oldest));
    return unused.count ? take_out(&unused, unused.newest) : NULL;
}

static struct block *map_slot(size_t room)
{
    while (cached.count &&
           (live_size + room + cached.size > peak_size + peak_size / 4 + CACHE_FLOOR ||
            cached.size > max_sealed_size))
        seal(uncache(cached.oldest));
    struct block *block = find_record();
    if (!block)
        return NULL;
    // A small slot differs in its flags from the program's memory, so that no mapping holds both:
    // `gcore` drops the rest of a mapping at its first guard page. A large one must be refused
    // where the program's own request would be.
    size_t size = room + 2 * slots_page_size;
    void *pages =
        mmap(NULL, size, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | (room < MAX_SEALED_SIZE ? MAP_NORESERVE : 0), -1, 0);
    if (pages == MAP_FAILED) {
        append(&unused, block);
        return NULL;
    }
    block->record.mapping = (uintptr_t)pages;
    block->record.mapping_size = size;
    block->record.start = 0;
    if (forbid(block->record.mapping, slots_page_size) &&
        forbid(slots_first_byte(block) + room, slots_page_size))
        return block;
    unmap(block);
    return NULL;
}

struct block *slots_take(size_t size, bool *is_zeroed)
{
    size_t room = roundup(size, slots_page_size);
    struct block *block = class_of(room)->newest;
    for (int probes = 1; block && slots_room(block) < room; probes++)
        block = probes < MAX_PROBES ? block->by_size.older : NULL;
    *is_zeroed = !block;
    block = block ? uncache(block) : map_slot(room);
    if (block) {
        live_size += block->record.mapping_size;
        peak_size = MAX(peak_size, live_size);
    }
    return block;
}

void slots_give_back(struct block *block, bool seals)
{
    live_size -= block->record.mapping_size;
    if (seals) {
        seal(block);
        return;
    }
    block->record.state = GUARD_CACHED;
    append(&cached, block);
    append(class_of(slots_room(block)), block);
}

bool slots_release_spare(void)
{
    bool has_any = cached.count || sealed.count;
    while (cached.count)
        unmap(uncache(cached.oldest));
    while (sealed.count)
        unmap(take_out(&sealed, sealed.oldest));
    return has_any;
}

// NOLINTEND(performance-no-int-to-ptr)
