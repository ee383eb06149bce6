#include "unwinder/cpython/eval/items.h"

#include <string.h>

#include "unwinder/cpython/libraries/deque.h"
#include "unwinder/cpython/repr/array.h"
#include "unwinder/cpython/repr/float_text.h"

enum { DEQUE_BLOCK = 64 };

static uint64_t read_or_fail(struct evaluator *ev, uint64_t address, size_t size)
{
    uint64_t word = 0;
    if (!target_read_integer(ev->py->target, address, size, &word))
        eval_raise(ev, "", "the memory at %#lx cannot be read", address);
    return word;
}

uint32_t items_character(struct evaluator *ev, const struct eval_value *string, int64_t index)
{
    const struct eval_items *items = &string->items;
    return items->made
               ? ((const uint32_t *)items->made)[index]
               : MIN(read_or_fail(ev, items->address + index * items->stride, string->width),
                     0x10ffff);
}

static struct eval_value load_string_item(struct evaluator *ev, const struct array *array)
{
    int width = array->item == ITEM_TEXT ? 4 : 1;
    struct eval_value string = {
        .kind = width > 1 ? EVAL_STR : EVAL_BYTES,
        .library = EVAL_NUMPY,
        .width = width,
        .items = {array->data, width, NULL, (int64_t)(array->item_size / width)}};
    while (string.items.count && eval_may_go_on(ev) &&
           !items_character(ev, &string, string.items.count - 1))
        string.items.count--;
    return string;
}

static struct eval_value load_item(struct evaluator *ev, enum eval_library library,
                                   const struct array *array)
{
    if (array->item == ITEM_OBJECT) {
        // NumPy takes a null pointer for None.
        uint64_t object = read_or_fail(ev, array->data, 8);
        return object ? eval_load(ev, object) : (struct eval_value){.kind = EVAL_NONE};
    }
    if ((array->item == ITEM_TEXT || array->item == ITEM_BYTES) && !array->is_big_endian)
        return load_string_item(ev, array);
    size_t size = array->item == ITEM_COMPLEX ? array->item_size / 2 : array->item_size;
    uint64_t bits, second = 0;
    if (array->item == ITEM_OTHER || array->item >= ITEM_BYTES ||
        !array_read_bits(ev->py, array, array->data, size, &bits) ||
        (array->item == ITEM_COMPLEX &&
         !array_read_bits(ev->py, array, array->data + size, size, &second)))
        return eval_raise(ev, "", "an item of this array of %s cannot be read", array->dtype);
    enum float_format format = float_text_format(size, array->is_bfloat);
    uint64_t sign = 1UL << (8 * size - 1);
    struct eval_value value =
        array->item == ITEM_BOOL       ? eval_bool(bits)
        : array->item == ITEM_INTEGER  ? eval_integer((int64_t)((bits ^ sign) - sign))
        : array->item == ITEM_UNSIGNED ? (struct eval_value){.kind = EVAL_INT,
                                                             .is_unsigned = true,
                                                             .only_limb = bits,
                                                             .signed_size = !!bits}
        : array->item == ITEM_FLOAT
            ? eval_float(float_text_decode(bits, format))
            : eval_complex(float_text_decode(bits, format), float_text_decode(second, format));
    value.library = library;
    value.width = size;
    value.is_bfloat = array->is_bfloat;
    value.numpy_class = library == EVAL_NUMPY && value.kind != EVAL_BOOL ? array->dtype : NULL;
    return value;
}

struct eval_value items_unbox(struct evaluator *ev, struct eval_value value)
{
    if (value.kind != EVAL_ARRAY || value.array->rank)
        return value;
    return value.has_elements
               ? load_item(ev, value.library, value.array)
               : eval_raise(ev, "",
                            "this tensor's elements are not in the CPU's memory as they stand");
}

struct eval_value items_of_array(struct evaluator *ev, const struct eval_value *whole,
                                 const struct array *array)
{
    struct eval_value part = *whole;
    if (whole->object)
        part.numpy_class =
            strcmp(eval_type_name(ev, whole), "numpy.ndarray") == 0 ? "ndarray" : NULL;
    part.object = 0;
    part.array = array;
    if (!array->rank)
        return items_unbox(ev, part);
    struct array *kept = eval_allocate(ev, 1, sizeof(*array));
    part.array = kept ? memcpy(kept, array, sizeof(*array)) : whole->array;
    return part;
}

static struct eval_value row_at(struct evaluator *ev, const struct eval_value *value, int64_t index)
{
    const struct array *whole = value->array;
    struct array row = *whole;
    row.data += (uint64_t)index * whole->strides[0];
    memcpy(row.shape, whole->shape + 1, --row.rank * sizeof(*row.shape));
    memcpy(row.strides, whole->strides + 1, row.rank * sizeof(*row.strides));
    return items_of_array(ev, value, &row);
}

struct eval_value items_at(struct evaluator *ev, const struct eval_value *value, int64_t index)
{
    const struct eval_items *items = &value->items;
    uint64_t object = 0;
    if (value->kind == EVAL_ARRAY)
        return row_at(ev, value, index);
    if (value->kind == EVAL_BYTES && cpython_since(ev->py, 3, 0))
        return eval_integer(items_character(ev, value, index));
    if (eval_is_string(value))
        return (struct eval_value){
            .kind = value->kind,
            .width = value->width,
            .items = {items->address + index * items->stride, value->width,
                      items->made ? (const uint32_t *)items->made + index : NULL, 1}};
    if (items->made)
        return ((const struct eval_value *)items->made)[index];
    if (value->kind != EVAL_DEQUE)
        return eval_load(ev, read_or_fail(ev, items->address + index * items->stride, 8));
    ev->steps += index / DEQUE_BLOCK;
    deque_items(ev->py, value->object, index, 1, &object);
    return eval_load(ev, object);
}

bool items_next(struct evaluator *ev, struct item_walk *walk, struct eval_value *ret)
{
    const struct eval_value *over = walk->over;
    int64_t count = over->kind == EVAL_ARRAY ? over->array->shape[0] : over->items.count;
    if (!eval_may_go_on(ev) || walk->index >= count)
        return false;
    int64_t index = walk->index++;
    if ((over->kind != EVAL_SET && over->kind != EVAL_DICT) || over->items.made) {
        *ret = items_at(ev, over, over->kind == EVAL_DICT ? 2 * index : index);
        return !ev->error;
    }
    if (!index && over->kind == EVAL_SET)
        walk->set = set_walk_start(ev->py, over->object);
    else if (!index)
        dict_walk_start(ev->py, over->object, &walk->dict);
    uint64_t key;
    if (over->kind == EVAL_SET ? set_walk_next(&walk->set, &key)
                               : dict_walk_next(&walk->dict, &key, &walk->mapped))
        *ret = eval_load(ev, key);
    else
        eval_raise(ev, "", "only the first %ld items of this %s can be read", index,
                   eval_type_name(ev, over));
    return !ev->error;
}

struct eval_value items_mapped(struct evaluator *ev, const struct item_walk *walk)
{
    return walk->over->items.made ? items_at(ev, walk->over, 2 * walk->index - 1)
                                  : eval_load(ev, walk->mapped);
}

struct eval_value items_join(struct evaluator *ev, const struct eval_value *first,
                             const struct eval_value *second, int64_t times)
{
    int64_t own = first->items.count, once = own + (second ? second->items.count : 0), count;
    if (__builtin_mul_overflow(once, MAX(times, 0), &count))
        count = INT64_MAX;
    bool is_string = eval_is_string(first);
    void *made = eval_allocate(ev, count, is_string ? sizeof(uint32_t) : sizeof(*first));
    for (int64_t i = 0; made && i < count && !ev->error; i++) {
        const struct eval_value *part = i % once < own || !second ? first : second;
        int64_t index = i % once - (i % once < own ? 0 : own);
        if (is_string)
            ((uint32_t *)made)[i] = items_character(ev, part, index);
        else
            ((struct eval_value *)made)[i] = items_at(ev, part, index);
    }
    return eval_made(first->kind, made, made ? count : 0);
}
