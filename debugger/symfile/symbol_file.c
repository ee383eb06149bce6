#include "debugger/symfile/symbol_file.h"

#include <string.h>

uint64_t symbol_file_hash(const struct symbol_function *function)
{
    AUTO_BUFFER struct buffer parts = {0};
    buffer_printf(&parts, "%zu %s%s:%d ", strlen(function->name), function->name, function->file,
                  function->line);
    vector_each (variable, &function->variables) {
        buffer_append(&parts, variable->name, strlen(variable->name) + 1);
        buffer_putc(&parts, 2 * (int)variable->role + variable->is_followed);
        buffer_put_integer(&parts, variable->shape->hash, 8);
    }
    return address_map_hash(parts.data, parts.size);
}
