/** What the guard has found and counted. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "guard/record.h"

#define EXPORTED __attribute__((visibility("default")))

extern EXPORTED struct guard_state pyframes_guard;

/** Leave the finding for the engine, and abort. Of threads that race here, the first does. */
_Noreturn void state_report(const struct guard_finding *finding);

void state_open_tally(void);
void state_flush_counts(void);

extern __attribute__((visibility("hidden"))) struct guard_tally state_pending;

/** The tally gets the frequent counts in batches. Threads may lose one here: an atomic count would
 * cost as much as the allocation. */
static inline void state_count(enum guard_count which)
{
    enum { BATCH = 4096 };
    if (++state_pending.counts[which] >=
        (which >= GUARD_PAGED_BLOCKS && which <= GUARD_OBJECTS ? BATCH : 1))
        state_flush_counts();
}

/** In a forked child, whose parent will add them. */
void state_drop_counts(void);

/** Zeroed memory for the guard's own use; NULL if there is none. */
void *state_map(size_t size);
/** How much address space each of the guard's tables may take. */
size_t state_budget(void);

/** The two below are called by the hook in Numba: see python/pyframes_guard.py. */
EXPORTED int pyframes_guard_note_numba(int is_hooked); // returns whether the guard is active
/** `rank` lengths of type int64_t follow. */
EXPORTED _Noreturn void pyframes_guard_bad_index(const char *name, int64_t index, int64_t axis,
                                                 int64_t length, int64_t rank, ...);
