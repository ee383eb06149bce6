/** The lists in which JITs register their code for debuggers. They are read only as far as needed.
 */
#pragma once

#include "unwinder/jit/perf_map.h"
#include "unwinder/native/module.h"

struct modules;

struct jit_list {
    bool searched;
    VECTOR(uint64_t) unread; // the next entry of each list
    struct address_map seen;
    VECTOR(struct jit_range) ranges;
    VECTOR(struct module *) opened;
    struct perf_map perf_map;
    struct address_map unclaimed; // addresses of code that no source knows
};

/** The JIT object whose code holds `address`, or NULL. */
struct module *jit_list_module_at(struct modules *modules, uint64_t address);
/** Try `accepts` on `first` and then on ever newer objects, of those that hold `text`. */
void jit_list_search_from(struct modules *modules, const struct module *first, const char *text,
                          bool (*accepts)(struct module *, void *), void *context);
void jit_list_deinit(struct jit_list *list);
