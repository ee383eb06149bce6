#include "guard/state.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { SHARES_OF_LIMIT = 32 };

struct guard_state pyframes_guard = {.format = GUARD_FORMAT};
struct guard_tally state_pending;
static struct guard_tally unshared, *tally = &unshared;

void state_report(const struct guard_finding *finding)
{
    static bool is_taken;
    while (__atomic_test_and_set(&is_taken, __ATOMIC_ACQUIRE))
        pause();
    pyframes_guard.finding = *finding;
    abort();
}

void state_open_tally(void)
{
    // The tracer may have gone, and its pid may be another's.
    static const char expected[] = "/memfd:" GUARD_TALLY_NAME " ";
    char link[sizeof(expected)] = {0};
    const char *path = getenv(GUARD_TALLY_VARIABLE);
    if (!path || readlink(path, link, sizeof(link) - 1) < 0 || strcmp(link, expected) != 0)
        return;
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return;
    void *shared = mmap(NULL, sizeof(*tally), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    tally = shared == MAP_FAILED ? tally : shared;
}

void state_flush_counts(void)
{
    for (int i = 0; i < GUARD_COUNTS; i++)
        __atomic_fetch_add(&tally->counts[i],
                           __atomic_exchange_n(&state_pending.counts[i], 0, __ATOMIC_RELAXED),
                           __ATOMIC_RELAXED);
}

void state_drop_counts(void)
{
    state_pending = (struct guard_tally){0};
}

void *state_map(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    // The tables are sparse, and a huge page would make all of one resident.
    madvise(memory, size, MADV_NOHUGEPAGE);
    return memory;
}

size_t state_budget(void)
{
    struct rlimit space, data;
    getrlimit(RLIMIT_AS, &space);
    getrlimit(RLIMIT_DATA, &data);
    return (space.rlim_cur < data.rlim_cur ? space.rlim_cur : data.rlim_cur) / SHARES_OF_LIMIT;
}

int pyframes_guard_note_numba(int is_hooked)
{
    if (is_hooked)
        state_count(GUARD_NUMBA_HOOKS);
    return pyframes_guard.blocks != 0;
}

void pyframes_guard_bad_index(const char *name, int64_t index, int64_t axis, int64_t length,
                              int64_t rank, ...)
{
    struct guard_finding finding = {.kind = GUARD_BAD_INDEX,
                                    .index = index,
                                    .axis = axis,
                                    .length = length,
                                    .rank = rank <= GUARD_MAX_RANK ? rank : 0,
                                    .array_name = (uintptr_t)name};
    va_list shape;
    va_start(shape, rank);
    for (int64_t i = 0; i < finding.rank; i++)
        finding.shape[i] = va_arg(shape, int64_t);
    va_end(shape);
    state_report(&finding);
}
