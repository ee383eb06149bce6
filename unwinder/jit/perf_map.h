/** /tmp/perf-PID.map, in which a JIT that registers nothing with debuggers may name its code. */
#pragma once

#include "unwinder/image/module.h"

struct perf_map {
    bool was_read;
    VECTOR(struct perf_entry) entries;
};

/** A new JIT object with just a symbol, for the entry that holds `address`; or NULL. */
struct module *perf_map_module_at(struct target *target, struct perf_map *map, uint64_t address);
