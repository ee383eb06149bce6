#include "debugger/py_print.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "debugger/py_commands.h"
#include "debugger/values/attribute.h"
#include "debugger/values/subscript.h"
#include "unwinder/cpython/object.h"
#include "unwinder/cpython/variables.h"
#include "unwinder/support/text.h"

static struct error *follow(const struct py_print *print, const struct path *path,
                            struct part *part);

static uint64_t find_root(const struct py_print *print, const char *name, const char **scope)
{
    *scope = "object";
    if (isdigit((unsigned char)*name))
        return strtoull(name, NULL, 0);
    if (print->frame && print->frame->python)
        return variables_lookup(print->py, print->frame->python, name, scope);
    *scope = "argument";
    for (size_t i = 0; print->frame && i < print->frame->arguments.count; i++)
        if (strcmp(print->frame->arguments.items[i].name, name) == 0)
            return print->frame->arguments.items[i].object;
    return 0;
}

static struct error *take_attribute(struct cpython *py, const char *name, struct part *part)
{
    const struct object_type *type = object_type_of(py, part->object);
    if (strcmp(name, "shape") == 0 &&
        (part->kind == PART_ARRAY ||
         (part->kind == PART_WHOLE && array_read(py, part->object, &part->array)))) {
        part->kind = PART_SHAPE;
        part->first = 0;
        part->count = part->array.rank;
        return NULL;
    }
    bool is_computed = true;
    uint64_t found =
        part->kind == PART_WHOLE ? attribute_find(py, part->object, name, &is_computed) : 0;
    if (!type)
        return error_create("the object at %#" PRIx64 " cannot be read", part->object);
    if (!found)
        return error_create(is_computed
                                ? "this %s stores no attribute %s, and no code is run to get one"
                                : "this %s has no attribute %s",
                            type->name, name);
    part->object = found;
    return NULL;
}

static struct error *take_subscript(const struct py_print *print, const struct path_step *step,
                                    struct part *part)
{
    struct part key = {0};
    struct error *error = step->path ? py_print_find(print, step->path, &key) : NULL;
    if (!error && key.kind != PART_WHOLE)
        error = error_create("%s is no object, and so can be no subscript", step->text);
    return error ? error : subscript_apply(print->py, step, key.object, part);
}

static struct error *follow(const struct py_print *print, const struct path *path,
                            struct part *part)
{
    struct error *error = NULL;
    for (size_t i = 0; i < path->steps.count && !error; i++) {
        const struct path_step *step = &path->steps.items[i];
        error = step->kind == STEP_ATTRIBUTE ? take_attribute(print->py, step->text, part)
                                             : take_subscript(print, step, part);
    }
    return error;
}

struct error *py_print_find(const struct py_print *print, const struct path *path, struct part *ret)
{
    const char *scope;
    *ret = (struct part){.object = find_root(print, path->root, &scope)};
    return ret->object ? follow(print, path, ret) : error_create("%s is not found", path->root);
}

static void put_expression(const struct py_print *print, struct buffer *out)
{
    buffer_putc(out, '\'');
    text_append_escaped(out, print->expression);
    buffer_putc(out, '\'');
}

static void put_value(const struct py_print *print, const char *scope, uint64_t root,
                      const struct path *path, struct buffer *out)
{
    struct cpython *py = print->py;
    struct part part = {.object = root};
    struct error *error = strcmp(scope, "object") == 0 && !object_type_of(py, root)
                              ? error_create("there is no Python object at %#" PRIx64, root)
                              : follow(print, path, &part);
    if (!error)
        buffer_printf(out, "%s ", scope);
    put_expression(print, out);
    buffer_puts(out, error ? " cannot be shown: " : " = ");
    if (error)
        text_append_escaped(out, error->message);
    else if (part.kind == PART_WHOLE && object_is(py, part.object, OBJECT_BUILTIN))
        py_commands_callable(py, part.object, out);
    else
        subscript_append_part(py, &part, out);
    buffer_puts(out, !error && strcmp(scope, "argument") == 0 ? " (as Python passed it)\n" : "\n");
    error_destroy(error);
}

static bool put_python_value(const struct py_print *print, bool may_be_builtin, struct buffer *out)
{
    struct arena arena = {0};
    struct path path;
    const char *scope;
    uint64_t root =
        path_parse(&arena, print->expression, &path) ? find_root(print, path.root, &scope) : 0;
    if (root && !may_be_builtin && strcmp(scope, "builtin") == 0)
        root = 0;
    if (root)
        put_value(print, scope, root, &path, out);
    arena_deinit(&arena);
    return root;
}

bool py_print_as_python(const struct py_print *print, struct buffer *out)
{
    return put_python_value(print, !print->is_in_c, out);
}

void py_print_as_c(const struct py_print *print, struct buffer *out)
{
    struct arena arena = {0};
    struct path path;
    struct cpython *py = print->py;
    bool is_path = path_parse(&arena, print->expression, &path);
    // `list[0]` is Python if `list` is an object, and `args[0]` is C if `args` is none.
    bool is_rooted = is_path && object_type_of(py, print->root_address);
    bool is_object = is_rooted || !is_path || object_type_of(py, print->whole_address);
    // C may have the name of a built-in for something else, such as the function abs().
    bool is_shown = !is_object && put_python_value(print, true, out);
    if (is_rooted) {
        put_value(print, "object", print->root_address, &path, out);
    } else if (is_object || (!is_shown && print->whole_address && print->is_in_c)) {
        put_value(print, "object", print->whole_address, &(struct path){0}, out);
    } else if (!is_shown) {
        put_expression(print, out);
        buffer_puts(out, " not found\n");
        if (print->frame && !print->frame->python)
            py_commands_limit(print->frame, out);
    }
    arena_deinit(&arena);
}
