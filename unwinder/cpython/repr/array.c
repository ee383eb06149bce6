#include "unwinder/cpython/repr/array.h"

#include <inttypes.h>

#include "unwinder/cpython/libraries/numpy.h"
#include "unwinder/cpython/libraries/tensor.h"
#include "unwinder/cpython/repr/float_text.h"
#include "unwinder/cpython/repr/repr_scalar.h"

enum { MAX_STRING_ITEM_SIZE = 1 << 16, SHOWN_STRING_SIZE = 200 };

bool array_read(struct cpython *py, uint64_t object, struct array *ret)
{
    struct tensor tensor;
    if (!tensor_read(py, object, &tensor))
        return numpy_read(py, object, ret);
    *ret = tensor.array;
    return tensor.has_elements;
}

bool array_read_bits(struct cpython *py, const struct array *array, uint64_t address, size_t size,
                     uint64_t *ret)
{
    if (!size || size > 8 || !target_read_integer(py->target, address, size, ret))
        return false;
    if (array->is_big_endian)
        *ret = __builtin_bswap64(*ret) >> (64 - 8 * size);
    return true;
}

static bool append_string(struct cpython *py, const struct array *array, uint64_t address,
                          struct buffer *out)
{
    size_t width = array->item == ITEM_TEXT ? 4 : 1;
    if (array->is_big_endian || array->item_size > MAX_STRING_ITEM_SIZE)
        return false;
    struct characters text = {address, array->item_size / width, width};
    for (uint64_t last; text.length; text.length--) {
        if (!array_read_bits(py, array, address + (text.length - 1) * width, width, &last))
            return false;
        if (last)
            break;
    }
    return repr_scalar_string(py, text, array->item == ITEM_TEXT ? OBJECT_STR : OBJECT_BYTES,
                              out->size + SHOWN_STRING_SIZE, out);
}

bool array_append_item(struct cpython *py, const struct array *array, uint64_t address,
                       struct buffer *out)
{
    if (array->item == ITEM_BYTES || array->item == ITEM_TEXT)
        return append_string(py, array, address, out);
    size_t size = array->item == ITEM_COMPLEX ? array->item_size / 2 : array->item_size;
    uint64_t bits, imaginary;
    if (!array_read_bits(py, array, address, size, &bits))
        return false;
    enum float_format format = float_text_format(size, array->is_bfloat);
    uint64_t sign = 1UL << (8 * size - 1);
    switch (array->item) {
    case ITEM_BOOL:
        buffer_puts(out, bits ? "True" : "False");
        return true;
    case ITEM_INTEGER:
        buffer_printf(out, "%" PRId64, (int64_t)((bits ^ sign) - sign));
        return true;
    case ITEM_UNSIGNED:
        buffer_printf(out, "%" PRIu64, bits);
        return true;
    case ITEM_FLOAT:
        float_text_append(float_text_decode(bits, format), format, out);
        return true;
    case ITEM_COMPLEX:
        if (!array_read_bits(py, array, address + size, size, &imaginary))
            return false;
        float_text_append_complex(float_text_decode(bits, format),
                                  float_text_decode(imaginary, format), format, out);
        return true;
    default:
        return false;
    }
}
