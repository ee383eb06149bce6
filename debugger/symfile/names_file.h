/** DWARF that gives names to addresses in another file. It has no code of its own. */
#pragma once

#include "unwinder/image/symbols.h"

/** For a library that has no symbols for them. */
void names_file_write(const struct arch *arch, const struct symbol *functions, size_t count,
                      struct buffer *out);

/** With a section from `start` to `end`. No expression or breakpoint finds these names. */
void names_file_write_variables(const struct arch *arch, uint64_t start, uint64_t end,
                                const struct symbol *variables, size_t count, struct buffer *out);
