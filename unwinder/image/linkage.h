/** What the dynamic linker did, read from the loaded images. */
#pragma once

#include "unwinder/image/modules.h"

/** The symbol that was bound in an entry of the module's global offset table, or NULL. */
const char *linkage_symbol_of_table_entry(struct module *module, uint64_t table_entry);

/**
 * The first variable that the module defines as unique in the process, whose name has `prefix` and
 * `suffix`, and whose uses were bound to another module's copy, at `*ret`. NULL if there is none.
 */
const char *linkage_displaced_variable(struct module *module, const char *prefix,
                                       const char *suffix, uint64_t *ret);

/**
 * The library in which `module` would find `symbol` if it were loaded alone. NULL if there is none,
 * if the definition is weak, or if `module` needs `unless`, however indirectly.
 */
struct module *linkage_provider(struct modules *modules, struct module *module, const char *symbol,
                                const struct module *unless);
