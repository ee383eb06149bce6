/** The native code that a thread may be spinning in, as one sample shows it. */
#pragma once

#include "unwinder/sampling/sample.h"

struct spin_site {
    bool is_in_loop;         // one that stores nothing outside its stack
    uint64_t return_address; // where the thread goes on once the wait is over; 0 if it is in none
    const char *function;    // that waits; may be NULL
    const char *call;        // the outermost native function under Python; likewise
};

/** After capture_take(). The names are in the capture's arena. */
struct spin_site spin_site_find(struct target *target, const struct thread *thread,
                                const struct sample *sample);

/** Whether the wait is for the GPU, or for other ranks. */
bool spin_site_awaits_group(const struct wait_record *wait);
