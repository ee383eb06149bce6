/** DWARF that names functions in a library which has no symbols for them. It has no code of its
 * own. */
#pragma once

#include "unwinder/image/symbols.h"

void names_file_write(const struct arch *arch, const struct symbol *functions, size_t count,
                      struct buffer *out);
