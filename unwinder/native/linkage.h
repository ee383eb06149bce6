/** What the dynamic linker did, read from the loaded images. */
#pragma once

#include "unwinder/native/modules.h"

/** The value of an entry of the module's dynamic section, or 0. */
uint64_t linkage_entry(struct module *module, uint64_t tag);
/** The same for an entry that holds an address. */
uint64_t linkage_address(struct module *module, uint64_t tag);

/** "" if it has none. */
const char *linkage_soname(struct module *module);

/** Whether `name` is the module's file name or its soname. */
bool linkage_is_called(struct module *module, const char *name);
/** Whether `library` is among those that `module` names as needed. */
bool linkage_needs(struct module *module, struct module *library);

/** The offset table's slot that the call before `return_address` went through, or 0. */
uint64_t linkage_slot_of_call(struct target *target, uint64_t return_address);
/** The symbol that was bound in a slot of the module's offset table, or NULL. */
const char *linkage_symbol_of_slot(struct module *module, uint64_t slot);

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
