/** The lists in which JITs register code for debuggers, read only as far as needed. */
#pragma once

#include "unwinder/image/modules.h"
#include "unwinder/jit/perf_map.h"

struct jit_list {
    struct modules *modules;
    bool searched;
    VECTOR(uint64_t) unread; // the next entry of each list
    struct address_map seen;
    VECTOR(struct jit_range) ranges;
    VECTOR(struct module *) opened;
    struct perf_map perf_map;
    struct address_map unclaimed; // addresses of code that no source knows
};

/** Start an empty list, and have `modules` look in it for the code that is in no file. */
void jit_list_init(struct jit_list *list, struct modules *modules);
/** Try `accepts` on `first` and then on ever newer objects, of those that hold `text`. */
void jit_list_search_from(struct jit_list *list, const struct module *first, const char *text,
                          bool (*accepts)(struct module *, void *), void *context);
/** The same for all objects. */
void jit_list_search_all(struct jit_list *list, const char *text,
                         bool (*accepts)(struct module *, void *), void *context);
void jit_list_deinit(struct jit_list *list);
