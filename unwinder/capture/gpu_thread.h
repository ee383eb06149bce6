/** Where on a GPU a stack is. It is part of a snapshot. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/** The first of a GPU's threads that have one stack. */
struct gpu_thread {
    uint32_t device, block[3], thread[3];
    const char *device_name, *kernel; // each of these may be NULL
    const char *exception, *detail;
    bool has_exited;   // only its SM's record is left, with no block or thread
    uint64_t entry;    // the kernel's address
    uint32_t host_tid; // of the owner of its context; 0 if unknown
    size_t threads, warps, order;
};
