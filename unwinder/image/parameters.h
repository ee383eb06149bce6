/** The arguments of a native call that is under way, by its debug information. */
#pragma once

#include "unwinder/image/stack.h"

/** The values of those that point to `struct tag`. Returns how many of `limit` it has found. */
size_t parameters_pointing_to(const struct native_frame *frame, const char *tag, uint64_t *ret,
                              size_t limit);

/** Replace an entry by its type, less any aliases and qualifiers. */
bool parameters_take_type(Dwarf_Die *die);

/** The location `name` of an entry. `*is_value` is false for an address in memory. A register's own
 * value counts as one. */
bool parameters_evaluate(const struct native_frame *frame, Dwarf_Die *die, unsigned name,
                         uint64_t base, uint64_t *ret, bool *is_value);
