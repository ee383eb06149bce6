#include "supervise/guard_tally.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "guard/record.h"
#include "unwinder/support/error.h"
#include "unwinder/support/memory.h"

enum { TALLY_FD = 9 };

void guard_tally_announce(pid_t tracer)
{
    AUTO_FREE char *path = memory_printf("/proc/%d/fd/%d", tracer, TALLY_FD);
    setenv(GUARD_TALLY_VARIABLE, path, true);
}

void guard_tally_start(void)
{
    AUTO_FD int fd = (int)syscall(SYS_memfd_create, GUARD_TALLY_NAME, 0);
    if (fd >= 0 && ftruncate(fd, sizeof(struct guard_tally)) == 0)
        dup2(fd, TALLY_FD);
}

void guard_tally_tell(void)
{
    struct guard_tally tally;
    const uint64_t *counts = tally.counts;
    if (pread(TALLY_FD, &tally, sizeof(tally), 0) != sizeof(tally))
        return;
    if (!counts[GUARD_PROCESSES]) {
        error_report(error_advise(
            error_create("warning: the guard checked nothing: it met no Python that uses the C "
                         "library's allocator"),
            "a program that links CPython and no other allocator, and that keeps LD_PRELOAD"));
        return;
    }
    error_report(
        error_create("the guard found nothing in %" PRIu64 " Python process%s. Blocks: %" PRIu64
                     " had guard pages, %" PRIu64 " a canary alone, and %" PRIu64
                     " neither. %" PRIu64 " freed objects were watched.%s",
                     counts[GUARD_PROCESSES], counts[GUARD_PROCESSES] == 1 ? "" : "es",
                     counts[GUARD_PAGED_BLOCKS], counts[GUARD_MARKED_BLOCKS],
                     counts[GUARD_BARE_BLOCKS], counts[GUARD_OBJECTS],
                     counts[GUARD_NUMBA_HOOKS] ? " Numba's indexes were checked."
                     : counts[GUARD_NUMBA_LOADS]
                         ? " Numba's indexes were not checked: it compiled nothing, Python ignored "
                           "PYTHONPATH, or the hook does not fit this Numba."
                         : ""));
}
