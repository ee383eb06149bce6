#include "unwinder/target/live/memory_copy.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/uio.h>
#include <unistd.h>

#include "unwinder/support/process.h"
#include "unwinder/target/proc/cgroup.h"
#include "unwinder/target/proc/procfs.h"
#include "unwinder/target/proc/sandbox.h"

enum { KIB_PER_MS = 6 << 10, MAX_THREADS = 8, PIECE_SIZE = 8 << 20 };
enum { SPARE_SHARE = 4, PAGES_AT_ONCE = 8192 };
/** Past this, even the list of a process's pages takes too long: it has reserved terabytes. */
static const uint64_t max_span = 64ULL << 30;

/** The process stands still for the copy, so its processors are free. */
static int count_threads(void)
{
    return MIN(process_count_processors(), MAX_THREADS);
}

int64_t memory_copy_cost_ms(int pid)
{
    return MAX(procfs_status_number(pid, "RssAnon"), 0) / KIB_PER_MS / count_threads();
}

static void add_pages(struct memory_copy *copy, uint64_t start, uint64_t end, bool has_bytes)
{
    struct copied_range *last = copy->ranges.count ? vector_end(&copy->ranges) - 1 : NULL;
    if (last && last->end == start && !last->bytes == !has_bytes &&
        (!has_bytes || end - last->start <= PIECE_SIZE))
        last->end = end;
    else // until there is a block, any address stands for its bytes
        *vector_push(&copy->arena, &copy->ranges) =
            (struct copied_range){start, end, has_bytes ? (uint8_t *)copy : NULL};
    copy->size += has_bytes ? end - start : 0;
}

/** To read a page that was never touched would make the kernel map it. */
static bool add_anonymous(struct memory_copy *copy, int page_map, const struct mapping *mapping)
{
    enum { PRESENT_OR_SWAPPED = 62 };
    uint64_t entries[PAGES_AT_ONCE], page = sysconf(_SC_PAGESIZE);
    for (uint64_t at = mapping->start; at < mapping->end;) {
        ssize_t size = (ssize_t)(MIN((mapping->end - at) / page, PAGES_AT_ONCE) * sizeof(*entries));
        if (pread(page_map, entries, size, (off_t)(at / page * sizeof(*entries))) != size)
            return false;
        for (size_t i = 0; i < size / sizeof(*entries); i++, at += page)
            add_pages(copy, at, at + page, entries[i] >> PRESENT_OR_SWAPPED);
    }
    return true;
}

static bool list_ranges(struct memory_copy *copy, const struct target *target)
{
    AUTO_FREE char *path = memory_printf("/proc/%d/pagemap", target->pid);
    AUTO_FD int page_map = open(path, O_RDONLY | O_CLOEXEC);
    uint64_t span = copy->size = copy->ranges.count = 0;
    vector_each (mapping, &target->mappings) {
        if (!(mapping->protection & PROT_WRITE) || mapping->is_shared ||
            (mapping->path && strncmp(mapping->path, "/dev/", strlen("/dev/")) == 0))
            continue;
        if ((span += mapping->end - mapping->start) > max_span)
            return false;
        if (mapping->path)
            add_pages(copy, mapping->start, mapping->end, true);
        else if (!add_anonymous(copy, page_map, mapping))
            return false;
    }
    return true;
}

/** What the threads that make a copy share. */
struct filling {
    const struct memory_copy *copy;
    int pid, memory;
    bool has_vector_read;
    atomic_size_t next_range;
    atomic_bool has_failed;
};

/** The first call copies once, and the second twice, but a sandbox may lack the first. */
static bool fill(const struct filling *filling, const struct copied_range *range)
{
    for (uint64_t at = range->start; range->bytes && at < range->end;) {
        struct iovec here = {range->bytes + (at - range->start), range->end - at},
                     there = {(void *)at, here.iov_len}; // NOLINT(performance-no-int-to-ptr)
        ssize_t size =
            filling->has_vector_read ? process_vm_readv(filling->pid, &here, 1, &there, 1, 0) : 0;
        if (size <= 0 &&
            (size = pread(filling->memory, here.iov_base, here.iov_len, (off_t)at)) <= 0)
            return false;
        at += size;
    }
    return true;
}

static void *fill_ranges(void *shared)
{
    struct filling *filling = shared;
    for (size_t i;
         !filling->has_failed && (i = filling->next_range++) < filling->copy->ranges.count;)
        if (!fill(filling, &filling->copy->ranges.items[i]))
            filling->has_failed = true;
    return NULL;
}

bool memory_copy_is_possible(struct memory_copy *copy, const struct target *target)
{
    if (!list_ranges(copy, target) || copy->size > cgroup_spare_memory() / SPARE_SHARE)
        return false;
    // If memory runs out after all, the kernel must kill us and not the job.
    AUTO_FD int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    copy->room = copy->size + copy->size / 4;
    void *block = write(score, "1000", 4) == 4 ? mmap(NULL, copy->room, PROT_READ | PROT_WRITE,
                                                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                                               : MAP_FAILED;
    copy->block = block == MAP_FAILED ? NULL : block;
    return copy->block;
}

void memory_copy_prepare(struct memory_copy *copy)
{
    madvise(copy->block, copy->room, MADV_HUGEPAGE);
    madvise(copy->block, copy->room, MADV_DONTFORK); // the holder would make each page fault again
    for (size_t at = 0; at < copy->size; at += TARGET_PAGE_SIZE)
        copy->block[at] = 0;
}

bool memory_copy_take(struct memory_copy *copy, const struct target *target, int memory)
{
    uint8_t *next = copy->block;
    if (!(copy->is_taken = list_ranges(copy, target) && copy->size <= copy->room))
        return false;
    vector_each (range, &copy->ranges) {
        if (!range->bytes)
            continue;
        range->bytes = next;
        next += range->end - range->start;
    }
    struct filling filling = {.copy = copy,
                              .pid = target->pid,
                              .memory = memory,
                              .has_vector_read = !sandbox_forbids(SYS_process_vm_readv)};
    pthread_t helpers[MAX_THREADS];
    int count = 0;
    while (count < count_threads() - 1 &&
           !pthread_create(&helpers[count], NULL, fill_ranges, &filling))
        count++;
    fill_ranges(&filling);
    while (count--)
        pthread_join(helpers[count], NULL);
    return copy->is_taken = !filling.has_failed;
}

static int compare_address(const void *address, const void *item)
{
    const struct copied_range *range = item;
    return *(const uint64_t *)address < range->start ? -1
                                                     : *(const uint64_t *)address >= range->end;
}

bool memory_copy_read_page(const struct memory_copy *copy, uint64_t address, uint8_t *page)
{
    const struct copied_range *range =
        copy->is_taken ? bsearch(&address, copy->ranges.items, copy->ranges.count, sizeof(*range),
                                 compare_address)
                       : NULL;
    if (range && range->bytes)
        memcpy(page, range->bytes + (address - range->start), TARGET_PAGE_SIZE);
    else if (range)
        memset(page, 0, TARGET_PAGE_SIZE);
    return range;
}

void memory_copy_deinit(struct memory_copy *copy)
{
    if (copy->block)
        munmap(copy->block, copy->room);
    arena_deinit(&copy->arena);
    *copy = (struct memory_copy){0};
}
