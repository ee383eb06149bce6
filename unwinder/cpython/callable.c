#include "unwinder/cpython/callable.h"

#include <string.h>

#include "unwinder/cpython/code.h"
#include "unwinder/cpython/object.h"

enum { METHOD_FUNCTION = 0, METHOD_SELF = 8, DESCRIPTOR_NAME = 8, MAX_FREE_VARIABLES = 256 };

/** A PyMethodDef begins with its name. */
static const char *name_in_definition(struct cpython *py, uint64_t definition)
{
    const char *name = address_map_get(&py->method_names, definition);
    if (!name && (name = cpython_string(py, cpython_field(py, definition, 0), 256)))
        address_map_put(py->arena, &py->method_names, definition, (void *)name);
    return name;
}

static const char *name_of_function(struct cpython *py, uint64_t function)
{
    const struct code *code = code_of_function(py, function);
    const struct object_type *type = object_type_of(py, function);
    if (code || !type)
        return code ? code->name : NULL;
    // Cython's functions begin as built-in ones do. The module in their type's name varies.
    if (type->kind == OBJECT_BUILTIN || strstr(type->name, "cython_function_or_method"))
        return name_in_definition(py, cpython_field(py, function, py->at.builtin_definition));
    return strcmp(type->name, "method_descriptor") == 0
               ? object_text(py, object_word(py, function, DESCRIPTOR_NAME))
               : NULL;
}

bool callable_read(struct cpython *py, uint64_t object, struct callable *ret)
{
    const struct object_type *type = object_type_of(py, object);
    if (!type)
        return false;
    if (strcmp(type->name, "method") == 0 || strcmp(type->name, "instancemethod") == 0)
        *ret = (struct callable){name_of_function(py, object_word(py, object, METHOD_FUNCTION)),
                                 object_word(py, object, METHOD_SELF)};
    else
        *ret = (struct callable){
            name_of_function(py, object),
            type->kind == OBJECT_BUILTIN ? cpython_field(py, object, py->at.builtin_self) : 0};
    return ret->name;
}

uint64_t callable_free_variable(struct cpython *py, uint64_t function, const char *name)
{
    const struct code *code = code_of_function(py, function);
    int list = cpython_since(py, 3, 11) ? py->at.code_varnames : py->at.code_freevars;
    uint64_t names, name_count, cells, count;
    if (!code || !object_items(py, cpython_field(py, code->address, list), &names, &name_count) ||
        !object_items(py, cpython_field(py, function, py->at.function_closure), &cells, &count) ||
        count > name_count || count > MAX_FREE_VARIABLES)
        return 0;
    // Where all of a code's variables are in one list, the free ones are the last.
    names += 8 * (name_count - count);
    for (uint64_t i = 0; i < count; i++)
        if (object_equals_text(py, target_pointer(py->target, names + 8 * i), name))
            return cpython_field(py, target_pointer(py->target, cells + 8 * i), py->at.cell_value);
    return 0;
}
