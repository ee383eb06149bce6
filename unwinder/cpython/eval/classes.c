#include "unwinder/cpython/eval/classes.h"

#include <string.h>

#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/libraries/library_class.h"
#include "unwinder/cpython/libraries/named_tuple.h"
#include "unwinder/support/text.h"

/** Slots of a type, counted back from tp_dictoffset. The C API fixes their order. */
enum { SLOT_GETATTRO = 18, SLOT_DESCRIPTOR_GET = 2, SLOT_DESCRIPTOR_SET = 1 };
enum { MEMBER_OBJECT = 6, MEMBER_OBJECT_EX = 16 };

static uint64_t slot_of(struct cpython *py, uint64_t type, int slot)
{
    return cpython_field(py, type, py->at.type_dictoffset - 8 * slot);
}

static uint64_t dict_of(struct cpython *py, uint64_t type)
{
    return cpython_field(py, type, py->at.type_dict);
}

/** Whether the evaluator does what this class's own methods would. */
static bool is_modelled(struct cpython *py, const struct object_type *class)
{
    if (strcmp(class->name, "collections.OrderedDict") == 0) // but for its order
        return true;
    if (class->flags & TYPE_FLAG_HEAP)
        return text_matches_any(class->name,
                                "collections.deque torch._C.TensorBase torch._C._TensorBase") ||
               (text_matches_any(class->name, "Tensor Parameter") &&
                text_matches_any(
                    object_text(py, dict_lookup(py, dict_of(py, class->address), "__module__"))
                        ?: "",
                    "torch torch.nn.parameter"));
    if (text_starts_with(class->name, "numpy."))
        return !text_matches_any(class->name,
                                 "numpy.void numpy.datetime64 numpy.timedelta64 numpy.longdouble "
                                 "numpy.clongdouble numpy.dtype* numpy.flatiter");
    return class->kind == OBJECT_EXCEPTION ||
           (class->kind != OBJECT_OTHER && class->kind != OBJECT_BUILTIN &&
            class->kind != OBJECT_CELL && class->kind != OBJECT_OLD_INSTANCE &&
            !class->is_subclass) ||
           text_matches_any(
               class->name,
               "object int collections.deque torch._C.TensorBase torch._C._TensorBase");
}

const char *classes_overridden(struct evaluator *ev, const struct eval_value *value,
                               const char *methods)
{
    struct cpython *py = ev->py;
    const struct object_type *type = object_type_of(py, value->object);
    if (!type || (value->kind != EVAL_OBJECT && value->kind < EVAL_DEQUE && !type->is_subclass))
        return NULL;
    char *rest =
        arena_printf(ev->arena, "%s%s", methods,
                     value->library == EVAL_TORCH ? " __torch_function__ __torch_dispatch__" : "");
    uint64_t order[TYPE_MAX_BASES];
    size_t count = object_type_order(py, type->address, order);
    for (const char *method; (method = strsep(&rest, " "));) {
        for (size_t i = 0; i < count; i++) {
            const struct object_type *class = object_type_at(py, order[i]);
            // From 3.12, the dict of a built-in type is out of reach.
            if (!class || count == TYPE_MAX_BASES || type->kind == OBJECT_OLD_INSTANCE ||
                (!is_modelled(py, class) &&
                 (!dict_of(py, order[i]) || dict_lookup(py, dict_of(py, order[i]), method))))
                return method;
        }
    }
    return NULL;
}

bool classes_are_plain(struct evaluator *ev, const struct eval_value *value, const char *methods)
{
    const char *method = ev->error ? NULL : classes_overridden(ev, value, methods);
    if (method)
        eval_refuse(ev, "%s.%s", eval_type_name(ev, value), method);
    return !ev->error;
}

/** What a class or one of its bases has under a name. */
struct found {
    uint64_t object;
    bool is_unknown; // a built-in type whose dict is out of reach may have it
    bool is_descriptor, is_data_descriptor;
};

static struct found look_up(struct cpython *py, uint64_t type, const char *name)
{
    struct found found = {0};
    found.object = dict_type_attribute(py, type, name, &found.is_unknown);
    uint64_t class = cpython_field(py, found.object, py->at.object_type);
    found.is_descriptor = slot_of(py, class, SLOT_DESCRIPTOR_GET);
    found.is_data_descriptor = found.is_descriptor && slot_of(py, class, SLOT_DESCRIPTOR_SET);
    return found;
}

static bool has_own_getattribute(struct cpython *py, uint64_t type)
{
    uint64_t order[TYPE_MAX_BASES];
    size_t count = object_type_order(py, type, order);
    for (size_t i = 0; i < count; i++) {
        const struct object_type *class = object_type_at(py, order[i]);
        // The last is `object`.
        if (class && !is_modelled(py, class) &&
            slot_of(py, order[i], SLOT_GETATTRO) != slot_of(py, order[count - 1], SLOT_GETATTRO) &&
            (!dict_of(py, order[i]) || dict_lookup(py, dict_of(py, order[i]), "__getattribute__")))
            return true;
    }
    return false;
}

/** A slot, or a member of a C struct that holds an object. Fails for any other descriptor. */
static bool read_member(struct cpython *py, uint64_t object, uint64_t descriptor, uint64_t *ret)
{
    uint64_t member = object_word(py, descriptor, cpython_since(py, 3, 0) ? 24 : 16);
    uint32_t kind = cpython_small_field(py, member, py->at.member_type, 4);
    if (!object_is_a(py, descriptor, "member_descriptor") ||
        (kind != MEMBER_OBJECT && kind != MEMBER_OBJECT_EX))
        return false;
    *ret = target_pointer(py->target, object + cpython_field(py, member, py->at.member_offset));
    return *ret || kind == MEMBER_OBJECT_EX;
}

/** A named tuple's fields are descriptors of the class that has `_fields`. */
static uint64_t find_field(struct cpython *py, const struct eval_value *tuple, const char *name,
                           uint64_t descriptor)
{
    const struct library_class *class = library_class_of(py, tuple->object);
    const char *field;
    if (class->kind != LIBRARY_NAMED_TUPLE ||
        descriptor != dict_lookup(py, dict_of(py, class->base->address), name))
        return 0;
    for (int64_t i = 0; i < tuple->items.count && (field = named_tuple_field(py, tuple->object, i));
         i++)
        if (strcmp(field, name) == 0)
            return target_pointer(py->target, tuple->items.address + 8 * i);
    return 0;
}

/** A torch.nn.Module keeps these attributes in dicts, where its __getattr__ finds them. */
static uint64_t find_in_torch_module(struct cpython *py, uint64_t object, uint64_t method,
                                     const char *name)
{
    static const char *const places[] = {"_parameters", "_buffers", "_modules"};
    uint64_t code = object_is(py, method, OBJECT_FUNCTION)
                        ? cpython_field(py, method, py->at.function_code)
                        : 0,
             found = 0;
    const char *file = object_text(py, cpython_field(py, code, py->at.code_filename));
    for (size_t i = 0; file && text_ends_with(file, "torch/nn/modules/module.py") && !found &&
                       i < COUNT_OF(places);
         i++)
        found = dict_lookup(py, dict_attribute(py, object, places[i]), name);
    return found;
}

static bool is_special(const char *name)
{
    return text_starts_with(name, "__") && text_ends_with(name, "__");
}

/** In the object's own dict or, for a class, in those of its bases too. */
static struct found find_own(struct cpython *py, uint64_t object, const struct object_type *type,
                             const char *name)
{
    if (type->kind == OBJECT_TYPE) {
        struct found found = look_up(py, object, name);
        // On the class, these give themselves.
        found.is_descriptor &= !cpython_since(py, 3, 0) ||
                               !text_matches_any(object_type_of(py, found.object)
                                                     ? object_type_of(py, found.object)->name
                                                     : "",
                                                 "function property");
        return found;
    }
    struct dict_walk walk;
    dict_walk_attributes(py, object, &walk);
    return (struct found){.object = dict_walk_search(&walk, name),
                          .is_unknown = walk.damaged || walk.is_cut};
}

/** Gives 0 if there is none. `*needs_code` then says whether code might give one. */
static uint64_t find_attribute(struct cpython *py, const struct eval_value *value, const char *name,
                               bool *needs_code)
{
    uint64_t object = value->object, found = 0;
    const struct object_type *type = object_type_of(py, object);
    struct found shared = look_up(py, type->address, name);
    *needs_code = true;
    if (type->kind == OBJECT_OLD_INSTANCE ||
        (!cpython_since(py, 3, 0) && object_is_a(py, object, "classobj"))) {
        found = dict_attribute(py, object, name) ?: dict_class_attribute(py, object, name);
        return object_is(py, found, OBJECT_FUNCTION) ? 0 : found;
    }
    if (has_own_getattribute(py, type->address))
        return 0;
    bool is_builtin = shared.is_unknown || object_is_a(py, shared.object, "getset_descriptor");
    if (is_builtin && strcmp(name, "__class__") == 0)
        return type->address;
    if (is_builtin && strcmp(name, "args") == 0 && type->kind == OBJECT_EXCEPTION)
        return cpython_field(py, object, py->at.exception_args);
    if (shared.is_data_descriptor) {
        *needs_code = !read_member(py, object, shared.object, &found);
        return *needs_code && value->kind == EVAL_TUPLE ? find_field(py, value, name, shared.object)
                                                        : found;
    }
    if (shared.is_unknown && (!is_special(name) || type->kind == OBJECT_TYPE))
        return 0;
    struct found own = find_own(py, object, type, name);
    if (own.object || own.is_unknown)
        return own.is_descriptor ? 0 : own.object;
    if (shared.object || shared.is_unknown)
        return shared.is_descriptor ? 0 : shared.object;
    *needs_code = type->kind == OBJECT_MODULE && dict_attribute(py, object, "__getattr__");
    return 0;
}

struct eval_value classes_attribute(struct evaluator *ev, const struct eval_value *value,
                                    const char *name)
{
    struct cpython *py = ev->py;
    bool needs_code = true, is_unknown;
    uint64_t found = value->object ? find_attribute(py, value, name, &needs_code) : 0;
    uint64_t fallback = found || needs_code
                            ? 0
                            : dict_type_attribute(py, object_type_of(py, value->object)->address,
                                                  "__getattr__", &is_unknown);
    if (fallback)
        needs_code = !(found = find_in_torch_module(py, value->object, fallback, name));
    if (found)
        return eval_load(ev, found);
    if (needs_code)
        return eval_refuse(ev, "%s.%s", eval_type_name(ev, value), name);
    return eval_raise(ev, "AttributeError", "'%s' object has no attribute '%s'",
                      eval_type_name(ev, value), name);
}
