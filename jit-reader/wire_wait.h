/** How the module and its worker each begin to wait for the other's answer. */
#pragma once

#include <poll.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

static inline int64_t wire_now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/** Most answers take less time than waking a processor does. Returns whether `event` has come. */
static inline bool wire_wait_awake(int fd, short event)
{
    enum { LONGEST_US = 100 };
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0 && CPU_COUNT(&allowed) < 2)
        return false;
    for (int64_t end = wire_now_us() + LONGEST_US; wire_now_us() < end;)
        if (poll(&(struct pollfd){.fd = fd, .events = event}, 1, 0) > 0)
            return true;
    return false;
}
