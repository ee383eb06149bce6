/**
 * Whether a thread gets to an instruction. It is a hardware breakpoint that the kernel counts as a
 * performance event: no memory is changed, no signal is sent, and it is gone if we are killed.
 */
#pragma once

#include <stdint.h>

#include "unwinder/snapshot/motion.h"

/** A zeroed one is not set. */
struct tripwire {
    bool is_set;
    int fd;
    uint64_t address;
};

/** The tripwire stays unset if the address is 0, or if the kernel refuses. */
void tripwire_set(struct tripwire *wire, int tid, uint64_t address);
enum passage tripwire_read(const struct tripwire *wire);
void tripwire_deinit(const struct tripwire *wire);
