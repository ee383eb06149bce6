#include "unwinder/cpython/code.h"

#include "unwinder/cpython/line_table.h"
#include "unwinder/cpython/object.h"
#include "unwinder/support/text.h"

enum { MAX_LINE_TABLE_SIZE = 64 << 20 };

static struct cursor read_line_table(struct cpython *py, uint64_t code)
{
    struct characters bytes;
    uint8_t last;
    if (!object_characters(py, cpython_field(py, code, py->at.code_lines), &bytes) ||
        bytes.length > MAX_LINE_TABLE_SIZE ||
        !target_read(py->target, bytes.data + bytes.length, &last, 1))
        return cursor_over(NULL, 0);
    void *table = arena_alloc(py->arena, bytes.length + 1);
    return target_read(py->target, bytes.data, table, bytes.length)
               ? cursor_over(table, bytes.length)
               : cursor_over(NULL, 0);
}

/**
 * Before 3.11 a stub has no instructions, which come just before the constants. From then on they
 * cannot be empty, so Nuitka's raise an error, whose text is the last constant.
 */
static bool is_stub(struct cpython *py, uint64_t code)
{
    uint64_t constants, count;
    struct characters instructions;
    if (!cpython_since(py, 3, 11))
        return object_characters(py, cpython_field(py, code, py->at.code_constants - 8),
                                 &instructions) &&
               !instructions.length;
    return object_items(py, cpython_field(py, code, py->at.code_constants), &constants, &count) &&
           count && count <= 2 &&
           object_equals_text(py, target_pointer(py->target, constants + 8 * (count - 1)),
                              "Compiled function bytecode used");
}

const struct code *code_at(struct cpython *py, uint64_t address)
{
    struct code *known = address_map_get(&py->codes, address);
    if (known)
        return known;
    const struct offsets *at = &py->at;
    const struct object_type *type = object_type_of(py, address);
    if (!type || type->kind != OBJECT_OTHER || (type->flags & TYPE_FLAG_HEAP))
        return NULL;
    struct code code = {
        .address = address,
        .name = object_text(py, cpython_field(py, address, at->code_name)),
        .qualified_name = object_text(py, cpython_field(py, address, at->code_qualname)),
        .file = object_text(py, cpython_field(py, address, at->code_filename)),
        .first_line = (int)cpython_small_field(py, address, at->code_first_line, 4),
        .flags = cpython_small_field(py, address, at->code_flags, 4),
        .is_stub = is_stub(py, address),
    };
    if (!code.name || !code.file)
        return NULL;
    if (!code.qualified_name)
        code.qualified_name = code.name;
    code.lines = arena_alloc(py->arena, sizeof(*code.lines));
    code.line_table = read_line_table(py, address);
    if (!code.line_table.next)
        target_warn(py->target, "the line table of %s in %s cannot be read", code.name, code.file);
    known = arena_copy(py->arena, &code, sizeof(code));
    address_map_put(py->arena, &py->codes, address, known);
    return known;
}

int code_line(struct cpython *py, const struct code *code, int64_t offset)
{
    if (!code->line_table.next)
        return 0;
    // A table is read from its start, and threads and recursions are at the same few places.
    int *line = address_map_get(code->lines, offset);
    if (!line) {
        line = arena_alloc(py->arena, sizeof(*line));
        *line = line_table_find(py->version, code->line_table, code->first_line, offset);
        address_map_put(py->arena, code->lines, offset, line);
    }
    return *line;
}

bool code_has_name(struct cpython *py, const struct code *code, const char *names)
{
    enum { MAX_NAMES = 4096 };
    uint64_t items, count = 0;
    object_items(py, cpython_field(py, code->address, py->at.code_names), &items, &count);
    for (uint64_t i = 0; i < count && i < MAX_NAMES; i++) {
        const char *name = object_text(py, target_pointer(py->target, items + 8 * i));
        if (name && text_matches_any(name, names))
            return true;
    }
    return false;
}
