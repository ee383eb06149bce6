/** pathlib's paths. */
#include <string.h>

#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/repr/repr_forms.h"
#include "unwinder/cpython/repr/repr_scalar.h"

enum { MAX_PATH_LENGTH = 4096 };

struct path {
    uint32_t text[MAX_PATH_LENGTH];
    size_t length;
    bool is_windows;
};

static bool put(struct path *path, uint32_t character)
{
    if (path->length == MAX_PATH_LENGTH)
        return false;
    path->text[path->length++] = path->is_windows && character == '\\' ? '/' : character;
    return true;
}

/** As os.path.join(), where an absolute part replaces all before it. */
static bool join(struct cpython *py, struct path *path, uint64_t part, bool needs_separator)
{
    struct characters text;
    if (!object_characters(py, part, &text))
        return false;
    uint32_t character;
    for (uint64_t index = 0; index < text.length;) {
        bool is_first = !index;
        if (!object_next_character(py, &text, &index, &character))
            return false;
        if (is_first && character == '/')
            path->length = 0;
        if (is_first && needs_separator && path->length && path->text[path->length - 1] != '/' &&
            !put(path, '/'))
            return false;
        if (!put(path, character))
            return false;
    }
    return true;
}

/** With `has_anchor`, the first part is a drive or a root, and the second follows it directly. */
static bool join_all(struct cpython *py, struct path *path, uint64_t parts, bool has_anchor)
{
    uint64_t items, count;
    if (!object_items(py, parts, &items, &count) || count > MAX_PATH_LENGTH)
        return false;
    for (uint64_t i = 0; i < count; i++)
        if (!join(py, path, target_pointer(py->target, items + 8 * i), !has_anchor || i > 1))
            return false;
    return true;
}

/** Drop the parts that are empty or a dot. POSIX lets two slashes at the start mean something. */
static void normalise(struct path *path)
{
    size_t slashes = 0;
    while (slashes < path->length && path->text[slashes] == '/')
        slashes++;
    size_t root = slashes > 2 ? 1 : slashes, kept = root;
    for (size_t start = slashes, end = start; start < path->length; start = ++end) {
        while (end < path->length && path->text[end] != '/')
            end++;
        if (end == start || (end == start + 1 && path->text[start] == '.'))
            continue;
        if (kept > root)
            path->text[kept++] = '/';
        memmove(path->text + kept, path->text + start, (end - start) * sizeof(*path->text));
        kept += end - start;
    }
    path->length = kept;
}

static bool is_filled(struct cpython *py, uint64_t object, const char *attribute)
{
    struct characters text;
    return object_characters(py, dict_attribute(py, object, attribute), &text) && text.length;
}

static bool read_path(struct cpython *py, uint64_t object, struct path *ret)
{
    uint64_t parts = dict_attribute(py, object, "_parts");
    if (parts)
        return join_all(py, ret, parts,
                        is_filled(py, object, "_drv") || is_filled(py, object, "_root"));
    // From 3.12 a path keeps what it was given, and is parsed when it is first used.
    uint64_t parsed = dict_attribute(py, object, "_str");
    if (parsed)
        return join(py, ret, parsed, false);
    if (ret->is_windows || !join_all(py, ret, dict_attribute(py, object, "_raw_paths"), false))
        return false;
    normalise(ret);
    return true;
}

static bool is_windows_path(struct cpython *py, const struct object_type *type)
{
    uint64_t order[TYPE_MAX_BASES];
    for (size_t i = object_type_order(py, type->address, order); i--;) {
        const struct object_type *base = object_type_at(py, order[i]);
        if (base && strcmp(base->name, "PureWindowsPath") == 0)
            return true;
    }
    return false;
}

bool repr_path(struct printer *printer, uint64_t object, const struct object_type *type)
{
    struct path path = {.is_windows = is_windows_path(printer->py, type)};
    if (!read_path(printer->py, object, &path))
        return false;
    if (!path.length)
        put(&path, '.');
    printer_name(printer, type->name);
    buffer_putc(printer->out, '(');
    repr_scalar_code_points(printer->py, &(struct code_points){path.text, path.length, false},
                            OBJECT_STR, printer->end, printer->out);
    buffer_putc(printer->out, ')');
    return true;
}
