/** Where on a GPU a stack is. It is part of a snapshot. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/** The first of a GPU's threads that have one stack. */
struct gpu_thread {
    uint32_t device, block[3], thread[3];
    const char *device_name, *kernel; // each of the texts may be NULL
    const char *exception, *detail;
    const char *barrier; // the scope of the one that its warp waits at, such as "block"
    bool is_trap;        // its `exception` is only that it ran a trap instruction
    bool has_exited;     // only its SM's record is left, with no block or thread
    uint64_t entry;      // the kernel's address
    uint32_t host_tid;   // 0 if unknown
    bool host_launched;  // that thread launched the kernel; otherwise it only owns the context
    const struct stack
        *caller; // with no `host_tid`, the one thread that is in a call of CUDA; may be NULL
    size_t threads, warps;
    uint64_t order; // by SM, warp and lane, as cuda-gdb chooses its first focus
};
