/** All the code in a target. */
#pragma once

#include "unwinder/image/module.h"

struct modules {
    struct target *target;
    struct arena arena;
    struct address_map by_start; // in the target's arena
    VECTOR(struct module *) created;
    /** Optional: finds code that is in no file, such as a JIT's. */
    struct module *(*find_other)(void *context, uint64_t address);
    void *context;
};

void modules_deinit(struct modules *modules);

/** Go on with the same process at a later instant. It must have the same files mapped. */
void modules_move_to(struct modules *modules, struct target *target);

/** The file image that starts at `mapping`, or NULL. */
struct module *modules_starting_at(struct modules *modules, const struct mapping *mapping);
/** The file image that holds `address`, or NULL. */
struct module *modules_file_at(struct modules *modules, uint64_t address);
/** The file image or other code that holds `address`, or NULL. */
struct module *modules_at(struct modules *modules, uint64_t address);
/** The first file image whose name, without its folder, is as for text_matches_any(); or NULL. */
struct module *modules_named(struct modules *modules, const char *names);
