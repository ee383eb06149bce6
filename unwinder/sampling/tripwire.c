#include "unwinder/sampling/tripwire.h"

#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "unwinder/arch/processors.h"
#include "unwinder/target/proc/sandbox.h"

void tripwire_set(struct tripwire *wire, int tid, uint64_t address)
{
    // Where instructions differ in size, the kernel asks for the size of a word.
    size_t alignment = processors_host()->instruction_alignment;
    struct perf_event_attr event = {.type = PERF_TYPE_BREAKPOINT,
                                    .size = sizeof(event),
                                    .bp_type = HW_BREAKPOINT_X,
                                    .sample_period = 1,
                                    .disabled = true,
                                    .exclude_kernel = true,
                                    .exclude_hv = true,
                                    .pinned = true};
    event.bp_addr = address;
    event.bp_len = alignment > 1 ? alignment : sizeof(long);
    int fd = address && !sandbox_forbids(SYS_perf_event_open)
                 ? (int)syscall(SYS_perf_event_open, &event, tid, -1, -1, 0)
                 : -1;
    // The breakpoint turns itself off at the first hit, so a hot loop is not slowed.
    *wire = (struct tripwire){fd >= 0 && ioctl(fd, PERF_EVENT_IOC_REFRESH, 1) == 0, fd, address};
    if (!wire->is_set)
        memory_close_fd(&fd);
}

enum passage tripwire_read(const struct tripwire *wire)
{
    uint64_t count;
    if (!wire->is_set || read(wire->fd, &count, sizeof(count)) != sizeof(count))
        return PASSAGE_UNKNOWN;
    return count ? PASSAGE_SEEN : PASSAGE_NONE;
}

void tripwire_deinit(const struct tripwire *wire)
{
    if (wire->is_set)
        close(wire->fd);
}
