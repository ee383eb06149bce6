#include "unwinder/cpython/libraries/library_class.h"

#include <string.h>

#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/threads.h"
#include "unwinder/support/text.h"

enum { MEMBER_OBJECT = 6 };

/** A class that is written in C has its module in its name. One written in Python has it apart. */
static const struct known_class {
    const char *modules, *names; // as for text_matches_any()
    enum library_kind kind;
    size_t least_size; // of an instance, less the header
} known_classes[] = {
    {NULL, "method instancemethod", LIBRARY_METHOD, 24},
    {NULL, "method-wrapper", LIBRARY_METHOD_WRAPPER, 16},
    {NULL, "collections.deque", LIBRARY_DEQUE, 56},
    {"enum", "Enum Flag", LIBRARY_ENUM, 0},
    {NULL, "datetime.date", LIBRARY_DATE, 16},
    {NULL, "datetime.datetime", LIBRARY_DATETIME, 32},
    {NULL, "datetime.time", LIBRARY_TIME, 24},
    {NULL, "datetime.timedelta", LIBRARY_TIMEDELTA, 24},
    {NULL, "datetime.timezone", LIBRARY_TIMEZONE, 16},
    {NULL, "zoneinfo.ZoneInfo", LIBRARY_ZONE_INFO, 8},
    {NULL, "decimal.Decimal", LIBRARY_C_DECIMAL, 56},
    {"decimal _pydecimal", "Decimal", LIBRARY_PYTHON_DECIMAL, 0},
    {"pathlib pathlib._local", "PurePath", LIBRARY_PATH, 0},
    {NULL, "torch._C.TensorBase torch._C._TensorBase", LIBRARY_TENSOR, 16},
    {"pandas pandas.core.frame", "DataFrame", LIBRARY_DATA_FRAME, 0},
    {NULL, "numpy.ndarray", LIBRARY_NUMPY_ARRAY, 56},
    {NULL,
     "numpy.bool numpy.bool_ numpy.int8 numpy.int16 numpy.int32 numpy.int64 numpy.longlong "
     "numpy.uint8 numpy.uint16 numpy.uint32 numpy.uint64 numpy.ulonglong numpy.float16 "
     "numpy.float32 numpy.float64 numpy.complex64 numpy.complex128",
     LIBRARY_NUMPY_SCALAR, 1},
};

static uint64_t own_attribute(struct cpython *py, const struct object_type *type, const char *name)
{
    return dict_lookup(py, cpython_field(py, type->address, py->at.type_dict), name);
}

/** A class that C makes at run time has a `__name__` that lacks the module in its C name. */
static bool is_named_by_c(struct cpython *py, const struct object_type *type)
{
    const char *dot = strrchr(type->name, '.');
    return dot &&
           object_equals_text(py, cpython_field(py, type->address, py->at.type_qualname), dot + 1);
}

static bool is_known_as(struct cpython *py, const struct object_type *type,
                        const struct known_class *known)
{
    if (!text_matches_any(type->name, known->names) ||
        cpython_field(py, type->address, py->at.type_basicsize) <
            py->at.object_sizeof + known->least_size)
        return false;
    if (!known->modules)
        return !(type->flags & TYPE_FLAG_HEAP) || is_named_by_c(py, type);
    const char *module = object_text(py, own_attribute(py, type, "__module__"));
    return module && text_matches_any(module, known->modules);
}

/** Each named tuple has a class of its own, so those are known by what they hold. */
static enum library_kind tuple_kind(struct cpython *py, const struct object_type *type,
                                    uint64_t *fields)
{
    const struct object_type *base =
        object_type_at(py, cpython_field(py, type->address, py->at.type_base));
    if (type->kind != OBJECT_TUPLE || !type->is_subclass || !base || base->is_subclass)
        return LIBRARY_NONE;
    *fields = cpython_field(py, type->address, py->at.type_members);
    if (cpython_field(py, *fields, 0) &&
        cpython_small_field(py, *fields, py->at.member_type, 4) == MEMBER_OBJECT &&
        cpython_field(py, *fields, py->at.member_offset) == (uint64_t)py->at.tuple_items)
        return LIBRARY_STRUCT_SEQUENCE;
    *fields = own_attribute(py, type, "_fields");
    return object_is(py, *fields, OBJECT_TUPLE) && own_attribute(py, type, "_make") &&
                   own_attribute(py, type, "_asdict")
               ? LIBRARY_NAMED_TUPLE
               : LIBRARY_NONE;
}

static void classify(struct cpython *py, const struct object_type *type, struct library_class *ret)
{
    uint64_t order[TYPE_MAX_BASES];
    size_t count = object_type_order(py, type->address, order);
    for (size_t place = 0; place < count && !ret->kind; place++) {
        ret->base = object_type_at(py, order[place]);
        if (!ret->base)
            continue;
        ret->kind = tuple_kind(py, ret->base, &ret->fields);
        for (size_t i = 0; i < COUNT_OF(known_classes) && !ret->kind; i++)
            if (is_known_as(py, ret->base, &known_classes[i]))
                ret->kind = known_classes[i].kind;
    }
    if (ret->kind == LIBRARY_TENSOR)
        ret->version = object_text(
            py, dict_lookup(py, threads_module_globals(py, "torch.version"), "__version__"));
    if (ret->kind && ret->base != type)
        ret->has_own_repr = dict_class_attribute(py, type->address, "__repr__") !=
                            dict_class_attribute(py, ret->base->address, "__repr__");
}

const struct library_class *library_class_of(struct cpython *py, uint64_t object)
{
    static const struct library_class none;
    const struct object_type *type = object_type_of(py, object);
    if (!type || (type->kind != OBJECT_OTHER && type->kind != OBJECT_ARRAY && !type->is_subclass))
        return &none;
    struct library_class *class = address_map_get(&py->library_classes, (uintptr_t)type);
    if (!class) {
        class = arena_alloc(py->arena, sizeof(*class));
        classify(py, type, class);
        address_map_put(py->arena, &py->library_classes, (uintptr_t)type, class);
    }
    return class;
}
