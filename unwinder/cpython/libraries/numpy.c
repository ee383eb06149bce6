#include "unwinder/cpython/libraries/numpy.h"

#include <string.h>

#include "unwinder/cpython/libraries/library_class.h"
#include "unwinder/support/text.h"

// After an array's or a dtype's header, as in every NumPy since 1.0.
enum { ARRAY_DATA = 0, ARRAY_RANK = 8, ARRAY_SHAPE = 16, ARRAY_STRIDES = 24, ARRAY_DTYPE = 40 };
enum { DTYPE_SCALAR_TYPE = 0, DTYPE_KIND = 8, DTYPE_BYTE_ORDER = 10 };
// NumPy 2 has the unused half of its flags where NumPy 1 has an alignment, which is never 0.
enum { DTYPE_1_SIZE = 16, DTYPE_1_ALIGNMENT = 20, DTYPE_2_SIZE = 24 };

static const struct item_type {
    const char *name; // of the scalar type
    enum array_item item;
    char kind;
    unsigned char size; // 0 if it varies
} item_types[] = {
    {"bool", ITEM_BOOL, 'b', 1},          {"int8", ITEM_INTEGER, 'i', 1},
    {"int16", ITEM_INTEGER, 'i', 2},      {"int32", ITEM_INTEGER, 'i', 4},
    {"int64", ITEM_INTEGER, 'i', 8},      {"longlong", ITEM_INTEGER, 'i', 8},
    {"uint8", ITEM_UNSIGNED, 'u', 1},     {"uint16", ITEM_UNSIGNED, 'u', 2},
    {"uint32", ITEM_UNSIGNED, 'u', 4},    {"uint64", ITEM_UNSIGNED, 'u', 8},
    {"ulonglong", ITEM_UNSIGNED, 'u', 8}, {"float16", ITEM_FLOAT, 'f', 2},
    {"float32", ITEM_FLOAT, 'f', 4},      {"float64", ITEM_FLOAT, 'f', 8},
    {"complex64", ITEM_COMPLEX, 'c', 8},  {"complex128", ITEM_COMPLEX, 'c', 16},
    {"object", ITEM_OBJECT, 'O', 8},      {"bytes", ITEM_BYTES, 'S', 0},
    {"string", ITEM_BYTES, 'S', 0},       {"str", ITEM_TEXT, 'U', 0},
    {"unicode", ITEM_TEXT, 'U', 0},
};

/** Sets the array's `dtype`. Gives NULL if such items cannot be read. */
static const struct item_type *name_items(struct cpython *py, const struct object_type *scalar,
                                          struct array *array)
{
    const char *name = scalar->name + (text_starts_with(scalar->name, "numpy.") ? 6 : 0);
    array->dtype = text_ends_with(name, "_") ? arena_copy(py->arena, name, strlen(name) - 1) : name;
    for (size_t i = 0; i < COUNT_OF(item_types); i++)
        if (strcmp(array->dtype, item_types[i].name) == 0)
            return &item_types[i];
    return NULL;
}

static bool read_dtype(struct cpython *py, uint64_t dtype, struct array *ret)
{
    uint64_t body = dtype + py->at.object_sizeof;
    const struct object_type *scalar =
        object_type_at(py, cpython_field(py, body, DTYPE_SCALAR_TYPE));
    if (!scalar)
        return false;
    const struct item_type *type = name_items(py, scalar, ret);
    ret->item_size = cpython_small_field(py, body, DTYPE_1_ALIGNMENT, 4)
                         ? cpython_small_field(py, body, DTYPE_1_SIZE, 4)
                         : cpython_field(py, body, DTYPE_2_SIZE);
    ret->is_big_endian = cpython_small_field(py, body, DTYPE_BYTE_ORDER, 1) == '>';
    if (type && cpython_small_field(py, body, DTYPE_KIND, 1) == (uint32_t)type->kind &&
        (!type->size || type->size == ret->item_size))
        ret->item = type->item;
    return true;
}

static bool read_array(struct cpython *py, uint64_t body, struct array *ret)
{
    size_t rank = cpython_small_field(py, body, ARRAY_RANK, 4);
    if (rank > ARRAY_MAX_RANK || !read_dtype(py, cpython_field(py, body, ARRAY_DTYPE), ret) ||
        !target_read(py->target, cpython_field(py, body, ARRAY_SHAPE), ret->shape, 8 * rank) ||
        !target_read(py->target, cpython_field(py, body, ARRAY_STRIDES), ret->strides, 8 * rank))
        return false;
    ret->data = cpython_field(py, body, ARRAY_DATA);
    ret->rank = (int)rank;
    for (size_t axis = 0; axis < rank; axis++)
        if (ret->shape[axis] < 0)
            return false;
    return true;
}

bool numpy_read(struct cpython *py, uint64_t object, struct array *ret)
{
    const struct library_class *class = library_class_of(py, object);
    uint64_t body = object + py->at.object_sizeof;
    *ret = (struct array){.data = body};
    if (class->kind == LIBRARY_NUMPY_ARRAY)
        return read_array(py, body, ret);
    const struct item_type *type =
        class->kind == LIBRARY_NUMPY_SCALAR ? name_items(py, class->base, ret) : NULL;
    if (!type)
        return false;
    ret->item = type->item;
    ret->item_size = type->size;
    return true;
}
