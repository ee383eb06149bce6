#include "unwinder/cpython/eval/subscript.h"

#include <stdlib.h>
#include <string.h>

#include "unwinder/cpython/eval/classes.h"
#include "unwinder/cpython/eval/compare.h"
#include "unwinder/cpython/eval/numbers.h"
#include "unwinder/cpython/eval/text.h"
#include "unwinder/cpython/repr/members.h"
#include "unwinder/support/text.h"

struct range {
    int64_t start, step, count;
};

static int64_t index_of(struct evaluator *ev, const struct eval_value *value)
{
    struct eval_value index = items_unbox(ev, *value);
    if (index.kind == EVAL_INT || (index.kind == EVAL_BOOL && !index.library))
        return numbers_clamp(&index);
    if (index.library || value->library || classes_overridden(ev, value, "__index__"))
        eval_refuse(ev, "a %s as an index", eval_type_name(ev, value));
    eval_raise(ev, "TypeError", "an index must be an int, not a %s", eval_type_name(ev, value));
    return 0;
}

static int64_t position_in(struct evaluator *ev, const struct eval_value *value, int64_t length)
{
    int64_t index = index_of(ev, value);
    if (index < -length || index >= length)
        eval_raise(ev, "IndexError", "index %ld is out of range for a length of %ld", index,
                   length);
    return ev->error ? 0 : index < 0 ? index + length : index;
}

static struct range range_in(struct evaluator *ev, const struct eval_value *slice, int64_t length)
{
    const struct eval_value *parts = slice->items.made;
    int64_t step = parts[2].kind == EVAL_NONE ? 1 : index_of(ev, &parts[2]), ends[2];
    if (!step)
        eval_raise(ev, "ValueError", "slice step cannot be zero");
    int64_t low = step < 0 ? -1 : 0, high = low + length;
    for (int i = 0; i < 2; i++) {
        int64_t given = parts[i].kind == EVAL_NONE ? 0 : index_of(ev, &parts[i]);
        ends[i] = parts[i].kind == EVAL_NONE
                      ? ((step < 0) == i ? low : high)
                      : MIN(MAX(given < 0 ? given + length : given, low), high);
    }
    int64_t span = step < 0 ? ends[0] - ends[1] : ends[1] - ends[0];
    int64_t count = ev->error || span <= 0 ? 0 : (span - 1) / labs(step) + 1;
    return (struct range){count ? ends[0] : 0, count > 1 ? step : 1, count};
}

static struct eval_value slice_sequence(struct evaluator *ev, const struct eval_value *value,
                                        const struct eval_value *slice)
{
    struct range range = range_in(ev, slice, value->items.count);
    struct eval_value part = {.kind = value->kind, .width = value->width, .items = value->items};
    part.items.count = range.count;
    if (!value->items.made) {
        part.items.address += range.start * part.items.stride;
        part.items.stride *= range.step;
        return part;
    }
    size_t size = eval_is_string(value) ? sizeof(uint32_t) : sizeof(part);
    char *made = eval_allocate(ev, range.count, size);
    for (int64_t i = 0; made && i < range.count; i++)
        memcpy(made + i * size,
               (const char *)value->items.made + (range.start + i * range.step) * size, size);
    return eval_made(value->kind, made, made ? range.count : 0);
}

static struct eval_value index_array(struct evaluator *ev, const struct eval_value *value,
                                     const struct eval_value *index)
{
    struct array part = *value->array;
    int64_t count = index->kind == EVAL_TUPLE ? index->items.count : 1;
    struct eval_value indexes[ARRAY_MAX_RANK];
    for (int64_t i = 0; i < MIN(count, ARRAY_MAX_RANK); i++) {
        struct eval_value *one = &indexes[i];
        *one = items_unbox(ev, index->kind == EVAL_TUPLE ? items_at(ev, index, i) : *index);
        if ((one->kind != EVAL_SLICE &&
             (one->kind != EVAL_INT || labs(numbers_clamp(one)) == INT64_MAX)) ||
            !part.rank)
            return eval_refuse(ev, "indexing this array with a %s", eval_type_name(ev, one));
    }
    if (count > part.rank)
        return eval_raise(ev, "IndexError", "too many indices for an array of %d axes", part.rank);
    for (int i = 0, axis = 0; i < count && !ev->error; i++) {
        struct eval_value one = indexes[i];
        struct range range = one.kind == EVAL_SLICE
                                 ? range_in(ev, &one, part.shape[axis])
                                 : (struct range){.start = position_in(ev, &one, part.shape[axis])};
        const struct eval_value *step =
            one.kind == EVAL_SLICE ? (const struct eval_value *)one.items.made + 2 : NULL;
        if (step && value->library == EVAL_TORCH && step->kind != EVAL_NONE &&
            index_of(ev, step) < 0)
            return eval_raise(ev, "ValueError", "step must be greater than zero");
        part.data += (uint64_t)range.start * part.strides[axis];
        if (step) {
            part.strides[axis] = (int64_t)((uint64_t)part.strides[axis] * range.step);
            part.shape[axis++] = range.count;
            continue;
        }
        size_t rest = (--part.rank - axis) * sizeof(int64_t);
        memmove(&part.shape[axis], &part.shape[axis + 1], rest);
        memmove(&part.strides[axis], &part.strides[axis + 1], rest);
    }
    return ev->error ? *value : items_of_array(ev, value, &part);
}

static struct eval_value look_up(struct evaluator *ev, const struct eval_value *dict,
                                 const struct eval_value *key)
{
    struct item_walk walk = {.over = dict};
    if (compare_find_key(ev, &walk, key))
        return items_mapped(ev, &walk);
    AUTO_BUFFER struct buffer text = {0};
    if (classes_are_plain(ev, dict, "__missing__"))
        eval_text_append(ev, key, &repr_argument, &text);
    return eval_raise(ev, "KeyError", "%s", buffer_text(&text));
}

struct eval_value subscript_apply(struct evaluator *ev, const struct eval_value *value,
                                  const struct eval_value *index)
{
    if (!classes_are_plain(ev, value,
                           value->kind == EVAL_ARRAY ? "__getitem__ __array_finalize__"
                                                     : "__getitem__ __getslice__"))
        return *value;
    if (value->kind == EVAL_ARRAY)
        return index_array(ev, value, index);
    if (value->kind == EVAL_DICT)
        return look_up(ev, value, index);
    if (object_is(ev->py, value->object, OBJECT_TYPE) ||
        (value->library && !eval_is_sequence(value)))
        return eval_refuse(ev, "a subscript of this %s", eval_type_name(ev, value));
    if (!eval_is_sequence(value) && value->kind != EVAL_DEQUE)
        return eval_raise(ev, "TypeError", "'%s' object is not subscriptable",
                          eval_type_name(ev, value));
    if (index->kind == EVAL_SLICE && value->kind != EVAL_DEQUE)
        return slice_sequence(ev, value, index);
    int64_t position = position_in(ev, index, value->items.count);
    return ev->error ? *value : items_at(ev, value, position);
}

struct eval_value subscript_by_position(struct evaluator *ev, const struct eval_value *value,
                                        const struct eval_value *slice)
{
    struct range range = range_in(ev, slice, value->items.count);
    bool is_dict = value->kind == EVAL_DICT;
    struct eval_value *made = eval_allocate(ev, range.count, 2 * sizeof(*made)), *next = made;
    struct members members = {0};
    if (made && range.step == 1)
        members_read(ev->py, value->object, range.start, range.count, ev->arena, &members);
    if (!made || (int64_t)members.list.count < range.count)
        return eval_raise(ev, "",
                          "a slice of a %s has no step, and lies in its first million items",
                          eval_type_name(ev, value));
    vector_each (member, &members.list) {
        if (is_dict)
            *next++ = eval_load(ev, member->key);
        *next++ = eval_load(ev, member->object);
    }
    return eval_made(value->kind == EVAL_DEQUE ? EVAL_LIST : value->kind, made, range.count);
}

bool subscript_array_attribute(struct evaluator *ev, const struct eval_value *value,
                               const char *name, struct eval_value *ret)
{
    // A tensor's `size` is a method.
    if (value->kind != EVAL_ARRAY ||
        !text_matches_any(name, value->library == EVAL_TORCH ? "shape ndim dtype"
                                                             : "shape ndim dtype size"))
        return false;
    const struct array *array = value->array;
    struct eval_value *shape = eval_allocate(ev, array->rank, sizeof(*shape)),
                      size = eval_integer(1);
    for (int axis = 0; shape && axis < array->rank; axis++) {
        shape[axis] = eval_integer(array->shape[axis]);
        size = numbers_binary(ev, "*", &size, &shape[axis]);
    }
    // A masked array has properties of these names, which give its data's.
    if (!object_is_a(ev->py, value->object, "MaskedArray"))
        classes_are_plain(ev, value, name);
    if (*name == 'd' && value->library == EVAL_NUMPY &&
        (array->item == ITEM_OTHER || array->item > ITEM_OBJECT || array->is_big_endian))
        eval_refuse(ev, "the dtype of this array of %s", array->dtype);
    *ret = *name == 'd'     ? (struct eval_value){.kind = EVAL_DTYPE,
                                                  .library = value->library,
                                                  .dtype = array->dtype}
           : *name == 'n'   ? eval_integer(array->rank)
           : name[1] == 'h' ? eval_made(EVAL_TUPLE, shape, shape ? array->rank : 0)
                            : size;
    return true;
}
