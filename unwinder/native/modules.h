/** All the code in a target. */
#pragma once

#include "unwinder/jit/list.h"
#include "unwinder/native/module.h"

struct modules {
    struct target *target;
    struct address_map by_start;
    VECTOR(struct module *) created;
    struct jit_list jit;
    struct address_map rows; // unwind rows, by pc
};

void modules_deinit(struct modules *modules);

/** The file image that starts at `mapping`, or NULL. */
struct module *modules_starting_at(struct modules *modules, const struct mapping *mapping);
/** The file image that holds `address`, or NULL. */
struct module *modules_file_at(struct modules *modules, uint64_t address);
/** The file image or JIT object that holds `address`, or NULL. */
struct module *modules_at(struct modules *modules, uint64_t address);
