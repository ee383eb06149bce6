/** All the code in a target. */
#pragma once

#include "unwinder/image/module.h"

struct modules {
    struct target *target;
    struct address_map by_start;
    VECTOR(struct module *) created;
    /** Optional: finds code that is in no file, such as a JIT's. */
    struct module *(*find_other)(void *context, uint64_t address);
    void *context;
    struct address_map rows; // unwind rows, by pc
};

void modules_deinit(struct modules *modules);

/** The file image that starts at `mapping`, or NULL. */
struct module *modules_starting_at(struct modules *modules, const struct mapping *mapping);
/** The file image that holds `address`, or NULL. */
struct module *modules_file_at(struct modules *modules, uint64_t address);
/** The file image or other code that holds `address`, or NULL. */
struct module *modules_at(struct modules *modules, uint64_t address);
