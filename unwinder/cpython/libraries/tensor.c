#include "unwinder/cpython/libraries/tensor.h"

#include <stdlib.h>

#include "unwinder/cpython/libraries/library_class.h"

#define TORCH_VERSION(major, minor) ((major)*1000L + (minor))

// c10::TensorImpl points back to its Python object, at an offset that has shrunk over the releases.
enum { LEAST_BACK_POINTER = 48, GREATEST_BACK_POINTER = 64 };
// From that pointer on. The sizes, and then the strides, of up to five axes are in place.
enum {
    IMPL_RANK = 8,
    IMPL_SIZES = 16,
    INLINE_RANK = 5,
    IMPL_STORAGE_OFFSET = 96,
    IMPL_COUNT = 104
};
enum { IMPL_DTYPE = 112, IMPL_DEVICE = 114, IMPL_POLICIES = 118, IMPL_KEYS = 120 };
// With any of these, a method gives the sizes or the device, and the fields mean nothing.
enum { CUSTOM_SIZES = 1 << 3, SYMBOLIC_SIZES = 1 << 4, CUSTOM_DEVICE = 1 << 7 };
// c10::StorageImpl, after its counts of references.
enum { STORAGE_DATA = 0, STORAGE_DEVICE = 24, STORAGE_SIZE = 32 };
enum { DEVICE_CPU = 0 };
// torch::autograd::AutogradMeta starts with a name. A view's has its base soon after a mutex.
enum { META_NAME = 8, META_NAME_BUFFER = 24, LEAST_VIEW_BASE = 48, GREATEST_VIEW_BASE = 80 };

static const long newest_known = TORCH_VERSION(2, 13);

static const struct {
    const char *name;
    enum array_item item;
    unsigned size;
} dtypes[] = {
    {"uint8", ITEM_UNSIGNED, 1},
    {"int8", ITEM_INTEGER, 1},
    {"int16", ITEM_INTEGER, 2},
    {"int32", ITEM_INTEGER, 4},
    {"int64", ITEM_INTEGER, 8},
    {"float16", ITEM_FLOAT, 2},
    {"float32", ITEM_FLOAT, 4},
    {"float64", ITEM_FLOAT, 8},
    {"complex32", ITEM_COMPLEX, 4},
    {"complex64", ITEM_COMPLEX, 8},
    {"complex128", ITEM_COMPLEX, 16},
    {"bool", ITEM_BOOL, 1},
    {"qint8", ITEM_OTHER, 1},
    {"quint8", ITEM_OTHER, 1},
    {"qint32", ITEM_OTHER, 4},
    {"bfloat16", ITEM_FLOAT, 2},
    [23] = {"float8_e5m2", ITEM_OTHER, 1},
    {"float8_e4m3fn", ITEM_OTHER, 1},
    {"float8_e5m2fnuz", ITEM_OTHER, 1},
    {"float8_e4m3fnuz", ITEM_OTHER, 1},
    {"uint16", ITEM_UNSIGNED, 2},
    {"uint32", ITEM_UNSIGNED, 4},
    {"uint64", ITEM_UNSIGNED, 8},
    [44] = {"float8_e8m0fnu", ITEM_OTHER, 1},
    {"float4_e2m1fn_x2", ITEM_OTHER, 1},
};

static const char *const devices[] = {
    [DEVICE_CPU] = "cpu", [1] = "cuda",  [6] = "hip",           [9] = "xla",
    [12] = "xpu",         [13] = "mps",  [14] = "meta",         [15] = "hpu",
    [17] = "lazy",        [19] = "mtia", [20] = "privateuseone"};

struct reader {
    struct cpython *py;
    long version; // 0 if unknown
    uint64_t impl, back_pointer;
    int header_size; // of a TensorImpl and of a StorageImpl: a vtable, and counts of references
};

static long parse_version(const char *text)
{
    char *end = NULL;
    unsigned long major = text ? strtoul(text, &end, 10) : 0;
    unsigned long minor = end && *end == '.' ? strtoul(end + 1, NULL, 10) : 1000;
    return major < 1000 && minor < 1000 ? TORCH_VERSION((long)major, (long)minor) : 0;
}

static bool find_impl(struct reader *reader, uint64_t object)
{
    // In older releases a flag comes before the pointer.
    for (int offset = 0; offset <= 8; offset += 8) {
        reader->impl = object_word(reader->py, object, offset);
        for (int back = LEAST_BACK_POINTER; back <= GREATEST_BACK_POINTER; back += 8) {
            // The lowest bit says which of the two owns the other.
            if ((cpython_field(reader->py, reader->impl, back) & ~1UL) == object) {
                reader->back_pointer = reader->impl + back;
                reader->header_size = back == GREATEST_BACK_POINTER ? 24 : 16;
                return true;
            }
        }
    }
    return false;
}

/** The strides are left in items. */
static bool read_shape(const struct reader *reader, struct array *ret)
{
    struct cpython *py = reader->py;
    uint64_t rank = cpython_field(py, reader->back_pointer, IMPL_RANK), count = 1;
    uint64_t sizes = rank > INLINE_RANK ? cpython_field(py, reader->back_pointer, IMPL_SIZES)
                                        : reader->back_pointer + IMPL_SIZES;
    uint64_t strides = sizes + 8 * (rank > INLINE_RANK ? rank : INLINE_RANK);
    if (rank > ARRAY_MAX_RANK || !target_read(py->target, sizes, ret->shape, 8 * rank) ||
        !target_read(py->target, strides, ret->strides, 8 * rank))
        return false;
    ret->rank = (int)rank;
    for (uint64_t axis = 0; axis < rank; axis++)
        if (ret->shape[axis] < 0 || __builtin_mul_overflow(count, ret->shape[axis], &count))
            return false;
    return count == cpython_field(py, reader->back_pointer, IMPL_COUNT);
}

static bool read_dtype(const struct reader *reader, struct array *ret)
{
    uint32_t number = cpython_small_field(reader->py, reader->back_pointer, IMPL_DTYPE, 2);
    if (number >= COUNT_OF(dtypes) || !dtypes[number].name)
        return false;
    ret->dtype = dtypes[number].name;
    ret->item = dtypes[number].item;
    ret->item_size = dtypes[number].size;
    ret->is_bfloat = ret->item == ITEM_FLOAT && ret->dtype[0] == 'b';
    return true;
}

static bool read_device(const struct reader *reader, struct tensor *ret)
{
    // The field is optional. PyTorch's own optional had its flag first; std::optional has it last.
    bool is_flag_first = reader->version < TORCH_VERSION(2, 2);
    uint8_t bytes[3];
    if (!target_read(reader->py->target, reader->back_pointer + IMPL_DEVICE, bytes,
                     sizeof(bytes)) ||
        bytes[is_flag_first ? 0 : 2] != 1 || bytes[is_flag_first] >= COUNT_OF(devices))
        return false;
    uint8_t index = bytes[is_flag_first + 1];
    ret->device = devices[bytes[is_flag_first]];
    ret->device_index = index == UINT8_MAX ? -1 : index;
    return ret->device && ret->device_index <= INT8_MAX;
}

/**
 * Whether its dispatch keys are those of a plain tensor on the CPU, and so not of one that is
 * sparse, wrapped, or conjugated or negated lazily. Their numbers change, but the pattern has not:
 * the CPU's, the dense one, and then autocast's, which two for autograd may come before.
 */
static bool has_plain_keys(uint64_t keys)
{
    const uint64_t with_autograd = 0x25;
    uint64_t rest = keys & (keys - 1);
    rest &= rest - 1;
    if (!(keys & 1) || !rest)
        return false;
    rest >>= __builtin_ctzl(rest);
    return rest == with_autograd || rest == 1;
}

/** Every element must lie inside the storage, which a program may have shrunk to free memory. */
static bool locate_elements(const struct reader *reader, struct array *array)
{
    struct cpython *py = reader->py;
    uint64_t storage = cpython_field(py, reader->impl, reader->header_size);
    uint64_t body = storage + reader->header_size, size = cpython_field(py, body, STORAGE_SIZE);
    uint64_t first = cpython_field(py, reader->back_pointer, IMPL_STORAGE_OFFSET), last = first;
    if (!storage || cpython_small_field(py, body, STORAGE_DEVICE, 1) != DEVICE_CPU)
        return false;
    if (!cpython_field(py, reader->back_pointer, IMPL_COUNT))
        return true;
    for (int axis = 0; axis < array->rank; axis++) {
        uint64_t span;
        if (__builtin_mul_overflow(array->shape[axis] - 1, array->strides[axis], &span) ||
            __builtin_add_overflow(last, span, &last) ||
            __builtin_mul_overflow(array->strides[axis], array->item_size, &array->strides[axis]))
            return false;
    }
    uint64_t data = cpython_field(py, body, STORAGE_DATA);
    array->data = data + first * array->item_size;
    return data && last < size / array->item_size;
}

/** The base of a view shares its storage. 0 if none is found. */
static uint64_t view_base(const struct reader *reader, uint64_t flags)
{
    struct cpython *py = reader->py;
    uint64_t storage = cpython_field(py, reader->impl, reader->header_size);
    for (int offset = LEAST_VIEW_BASE; storage && offset <= GREATEST_VIEW_BASE; offset += 8) {
        uint64_t base = cpython_field(py, flags, offset);
        if (base != reader->impl && cpython_field(py, base, reader->header_size) == storage)
            return base;
    }
    return 0;
}

static enum gradient read_gradient(const struct reader *reader, uint64_t impl)
{
    struct cpython *py = reader->py;
    uint64_t meta = cpython_field(py, impl, reader->header_size + 8);
    if (!meta)
        return GRADIENT_NOT_REQUIRED;
    // Little in this record can be checked, so it is read only in the releases that are known.
    if (reader->version > newest_known)
        return GRADIENT_UNKNOWN;
    // An empty std::string points into itself. In the old ABI it is one pointer, to a shared one.
    uint64_t name = cpython_field(py, meta, META_NAME);
    bool is_old_abi = name != meta + META_NAME_BUFFER;
    if (is_old_abi && (!target_mapping(py->target, name) || cpython_small_field(py, name, 0, 1)))
        return GRADIENT_UNKNOWN;
    uint64_t grad_fn = meta + META_NAME + (is_old_abi ? 8 : 32) + 8;
    uint64_t nodes_size = reader->version < TORCH_VERSION(2, 13) ? 32 : 16;
    uint64_t hooks_size = reader->version < TORCH_VERSION(2, 1) ? 56 : 64;
    uint64_t flags = grad_fn + nodes_size + hooks_size;
    int view_flag = reader->version < TORCH_VERSION(2, 0) ? 16 : 2;
    uint8_t bytes[17];
    if (!target_read(py->target, flags, bytes, sizeof(bytes)) || bytes[0] > 1 ||
        bytes[view_flag] > 1)
        return GRADIENT_UNKNOWN;
    if (bytes[0] || cpython_field(py, grad_fn, 0))
        return GRADIENT_REQUIRED;
    if (!bytes[view_flag] || impl != reader->impl)
        return GRADIENT_NOT_REQUIRED;
    uint64_t base = view_base(reader, flags);
    return base ? read_gradient(reader, base) : GRADIENT_UNKNOWN;
}

bool tensor_read(struct cpython *py, uint64_t object, struct tensor *ret)
{
    const struct library_class *class = library_class_of(py, object);
    if (class->kind != LIBRARY_TENSOR)
        return false;
    struct reader reader = {.py = py, .version = parse_version(class->version)};
    *ret = (struct tensor){0};
    if (reader.version < TORCH_VERSION(1, 13) || !find_impl(&reader, object) ||
        cpython_small_field(py, reader.back_pointer, IMPL_POLICIES, 1) &
            (CUSTOM_SIZES | SYMBOLIC_SIZES | CUSTOM_DEVICE) ||
        !read_shape(&reader, &ret->array) || !read_dtype(&reader, &ret->array) ||
        !read_device(&reader, ret))
        return false;
    ret->gradient = read_gradient(&reader, reader.impl);
    ret->has_elements = ret->device == devices[DEVICE_CPU] &&
                        has_plain_keys(cpython_field(py, reader.back_pointer, IMPL_KEYS)) &&
                        locate_elements(&reader, &ret->array);
    return true;
}
