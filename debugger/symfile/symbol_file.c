#include "debugger/symfile/symbol_file.h"

#include <string.h>

#include "debugger/symfile/frame_units.h"
#include "debugger/symfile/loaded_file.h"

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

uint64_t symbol_file_write(struct symbol_file *file, struct buffer *out)
{
    struct buffer sections[SECTION_COUNT] = {0};
    size_t offsets[SECTION_COUNT];
    frame_units_put(file, sections, NULL);
    if (sections[LOCATIONS].size)
        loaded_file_pad(&sections[LOCATIONS]);
    if (sections[STRINGS].size)
        loaded_file_pad(&sections[STRINGS]);
    frame_units_write_elf(file->arch, file->base, symbol_file_size(file), sections, offsets, out);
    frame_units_locate(file, offsets);
    for (int i = 0; i < SECTION_COUNT; i++)
        buffer_deinit(&sections[i]);
    return symbol_file_size(file);
}
