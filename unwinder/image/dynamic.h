/** A loaded module's dynamic section. */
#pragma once

#include "unwinder/image/module.h"

/** The value of an entry of the module's dynamic section, or 0. */
uint64_t dynamic_entry(struct module *module, uint64_t tag);
/** The same for an entry that holds an address. */
uint64_t dynamic_address(struct module *module, uint64_t tag);

/** "" if it has none. */
const char *dynamic_soname(struct module *module);

/** Whether `name` is the module's file name or its soname. */
bool dynamic_is_called(struct module *module, const char *name);
/** Whether `library` is among those that `module` names as needed. */
bool dynamic_needs(struct module *module, struct module *library);

/** The string at `offset` in its table of names, or NULL. */
const char *dynamic_string(struct module *module, uint64_t offset);
/** The name of the next library that it needs, or NULL. `*index` starts as 0. */
const char *dynamic_next_needed(struct module *module, size_t *index);
