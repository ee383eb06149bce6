#include "debugger/values/attribute.h"

#include <string.h>

#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/named_tuple.h"
#include "unwinder/cpython/object.h"
#include "unwinder/support/text.h"

bool attribute_is_python_method(struct cpython *py, uint64_t object, const char *name)
{
    return object_is(py, dict_class_attribute(py, object, name), OBJECT_FUNCTION);
}

static uint64_t find_field(struct cpython *py, uint64_t tuple, const char *name)
{
    uint64_t items, count;
    const char *field;
    object_items(py, tuple, &items, &count);
    for (uint64_t i = 0; i < count && (field = named_tuple_field(py, tuple, i)); i++)
        if (strcmp(field, name) == 0)
            return target_pointer(py->target, items + 8 * i);
    return 0;
}

/** A torch.nn.Module keeps these attributes in dicts, where its __getattr__ finds them. */
static uint64_t find_in_torch_module(struct cpython *py, uint64_t object, const char *name)
{
    static const char *const places[] = {"_parameters", "_buffers", "_modules"};
    uint64_t method = dict_class_attribute(py, object, "__getattr__"), found = 0;
    const char *file =
        object_is(py, method, OBJECT_FUNCTION)
            ? object_text(py, cpython_field(py, cpython_field(py, method, py->at.function_code),
                                            py->at.code_filename))
            : NULL;
    for (size_t i = 0; file && text_ends_with(file, "torch/nn/modules/module.py") && !found &&
                       i < COUNT_OF(places);
         i++)
        found = dict_lookup(py, dict_attribute(py, object, places[i]), name);
    return found;
}

static uint64_t find_own(struct cpython *py, uint64_t object, const struct object_type *type,
                         const char *name)
{
    if (type->kind == OBJECT_MODULE)
        return dict_lookup(py, cpython_field(py, object, py->at.module_dict), name);
    if (type->kind == OBJECT_EXCEPTION && strcmp(name, "args") == 0)
        return cpython_field(py, object, py->at.exception_args);
    uint64_t field = type->kind == OBJECT_TUPLE ? find_field(py, object, name) : 0;
    return field || type->kind == OBJECT_TYPE ? field : dict_attribute(py, object, name);
}

/** Whether it is of a class whose __get__ gives the value in its place. */
static bool is_descriptor(struct cpython *py, uint64_t object)
{
    const struct object_type *type = object_type_of(py, object);
    return type && type->kind != OBJECT_TYPE &&
           (type->kind == OBJECT_FUNCTION || text_ends_with(type->name, "_descriptor") ||
            text_matches_any(type->name, "property classmethod staticmethod") ||
            dict_class_attribute(py, object, "__get__"));
}

uint64_t attribute_find(struct cpython *py, uint64_t object, const char *name, bool *is_computed)
{
    const struct object_type *type = object_type_of(py, object);
    *is_computed = false;
    if (!type)
        return 0;
    if (strcmp(name, "__class__") == 0)
        return type->address;
    uint64_t shared = dict_class_attribute(py, object, name);
    const struct object_type *shared_type = object_type_of(py, shared);
    uint64_t own = find_own(py, object, type, name);
    // A property comes before the object's own attribute of its name.
    *is_computed = shared_type && type->kind != OBJECT_TYPE &&
                   !(own && type->kind == OBJECT_TUPLE) &&
                   (strcmp(shared_type->name, "property") == 0 ||
                    attribute_is_python_method(py, shared, "__set__"));
    if (*is_computed || own)
        return *is_computed ? 0 : own;
    if (shared && (type->kind == OBJECT_TYPE || !is_descriptor(py, shared)))
        return shared;
    // A slot that is empty is no attribute. Any other type of C's may have members that are unread.
    *is_computed =
        shared ? !shared_type || strcmp(shared_type->name, "member_descriptor") != 0 ||
                     !(type->flags & TYPE_FLAG_HEAP)
               : !(type->flags & TYPE_FLAG_HEAP) || dict_class_attribute(py, object, "__getattr__");
    return shared ? 0 : find_in_torch_module(py, object, name);
}
