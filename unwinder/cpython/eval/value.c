#include "unwinder/cpython/eval/value.h"

#include <inttypes.h>

#include "unwinder/cpython/eval/limits.h"
#include "unwinder/cpython/libraries/deque.h"
#include "unwinder/cpython/libraries/numpy.h"
#include "unwinder/cpython/libraries/tensor.h"

enum { DIGIT_BITS = 30, PROGRESS_INTERVAL = 1 << 16 };

static bool lacks_memory(const struct evaluator *ev)
{
    return ev->steps && ev->py->target->unsaved_reads != ev->unsaved_reads;
}

struct eval_value eval_raise(struct evaluator *ev, const char *exception, const char *format, ...)
{
    AUTO_FREE char *message = MEMORY_FORMAT(format);
    if (!ev->error && lacks_memory(ev))
        ev->error = error_create("this needs memory that was not saved in the core");
    if (!ev->error)
        ev->error = error_create("%s%s%s", exception, *exception ? ": " : "", message);
    return (struct eval_value){.kind = EVAL_NONE};
}

struct eval_value eval_refuse(struct evaluator *ev, const char *format, ...)
{
    AUTO_FREE char *subject = MEMORY_FORMAT(format);
    return eval_raise(ev, "", "%s needs code to be run in the program, which pyframes never does",
                      subject);
}

bool eval_may_go_on(struct evaluator *ev)
{
    if (!ev->steps)
        ev->unsaved_reads = ev->py->target->unsaved_reads;
    if (++ev->steps % PROGRESS_INTERVAL == 0 && ev->py->target->progress)
        ev->py->target->progress();
    if ((ev->steps > EVAL_MAX_STEPS || lacks_memory(ev)) && !ev->error)
        eval_raise(ev, "", "this takes over %d steps", EVAL_MAX_STEPS);
    return !ev->error;
}

void *eval_allocate(struct evaluator *ev, int64_t count, size_t size)
{
    // Memory counts as work, so that many values of a size that is allowed cannot exhaust it.
    if (count > EVAL_MAX_MADE_ITEMS)
        eval_raise(ev, "", "this makes a value of over %d items", EVAL_MAX_MADE_ITEMS);
    else
        ev->steps += count * size / sizeof(uint64_t);
    return eval_may_go_on(ev) ? arena_alloc(ev->arena, count * size + 1) : NULL;
}

struct eval_value eval_integer(int64_t number)
{
    return (struct eval_value){.kind = EVAL_INT,
                               .only_limb = number < 0 ? -(uint64_t)number : (uint64_t)number,
                               .signed_size = (number > 0) - (number < 0)};
}

struct eval_value eval_big_integer(struct arena *arena, mpz_srcptr number)
{
    size_t size = mpz_size(number);
    return (struct eval_value){
        .kind = EVAL_INT,
        .only_limb = mpz_getlimbn(number, 0),
        .limbs =
            size > 1 ? arena_copy(arena, mpz_limbs_read(number), size * sizeof(mp_limb_t)) : NULL,
        .signed_size = mpz_sgn(number) * (mp_size_t)size};
}

mpz_srcptr eval_as_integer(const struct eval_value *value, mpz_ptr room)
{
    return mpz_roinit_n(room, value->limbs ? value->limbs : &value->only_limb, value->signed_size);
}

static bool load_integer(struct evaluator *ev, uint64_t object, struct eval_value *ret)
{
    int64_t small;
    if (object_integer(ev->py, object, &small)) {
        *ret = eval_integer(small);
        return true;
    }
    AUTO_INTEGER(number);
    if (!object_big_integer(ev->py, object, EVAL_MAX_BITS / DIGIT_BITS, number))
        return false;
    ev->steps += mpz_size(number);
    *ret = eval_big_integer(ev->arena, number);
    return true;
}

static void load_other(struct evaluator *ev, uint64_t object, struct eval_value *ret)
{
    struct tensor tensor = {.has_elements = true};
    uint64_t length;
    bool is_tensor = tensor_read(ev->py, object, &tensor);
    if (is_tensor || numpy_read(ev->py, object, &tensor.array))
        *ret =
            (struct eval_value){.kind = EVAL_ARRAY,
                                .library = is_tensor ? EVAL_TORCH : EVAL_NUMPY,
                                .array = arena_copy(ev->arena, &tensor.array, sizeof(tensor.array)),
                                .has_elements = !is_tensor || tensor.has_elements};
    else if (deque_length(ev->py, object, &length))
        *ret = eval_made(EVAL_DEQUE, NULL, (int64_t)length);
}

static bool load_contents(struct evaluator *ev, uint64_t object, enum object_kind kind,
                          struct eval_value *ret)
{
    struct cpython *py = ev->py;
    struct characters text = {0};
    uint64_t count = 0;
    bool is_whole = true;
    switch (kind) {
    case OBJECT_NONE:
        ret->kind = EVAL_NONE;
        break;
    case OBJECT_BOOL:
    case OBJECT_SMALL_INT:
    case OBJECT_INT:
        is_whole = load_integer(ev, object, ret);
        ret->kind = kind == OBJECT_BOOL ? EVAL_BOOL : EVAL_INT;
        break;
    case OBJECT_FLOAT:
        ret->kind = EVAL_FLOAT;
        return target_read(py->target, object + py->at.float_value, &ret->real, 8);
    case OBJECT_COMPLEX:
        ret->kind = EVAL_COMPLEX;
        return target_read(py->target, object + py->at.complex_value, &ret->real, 8) &&
               target_read(py->target, object + py->at.complex_value + 8, &ret->imaginary, 8);
    case OBJECT_STR:
    case OBJECT_BYTES:
        is_whole = object_characters(py, object, &text);
        ret->kind = kind == OBJECT_STR ? EVAL_STR : EVAL_BYTES;
        ret->items =
            (struct eval_items){text.data, (int64_t)text.width, NULL, (int64_t)text.length};
        ret->width = text.width;
        break;
    case OBJECT_TUPLE:
    case OBJECT_LIST:
        is_whole = object_items(py, object, &ret->items.address, &count);
        ret->kind = kind == OBJECT_TUPLE ? EVAL_TUPLE : EVAL_LIST;
        ret->items.stride = sizeof(uint64_t);
        ret->items.count = (int64_t)count;
        break;
    case OBJECT_SET:
    case OBJECT_DICT:
        // A dict's size follows its header or, in 2.7, one other count.
        count = kind == OBJECT_SET ? cpython_field(py, object, py->at.set_used)
                                   : object_word(py, object, cpython_since(py, 3, 0) ? 0 : 8);
        *ret = eval_made(kind == OBJECT_SET ? EVAL_SET : EVAL_DICT, NULL, (int64_t)count);
        return count <= INT32_MAX;
    default:
        break;
    }
    return is_whole;
}

struct eval_value eval_load(struct evaluator *ev, uint64_t object)
{
    struct eval_value value = {0};
    const struct object_type *type = object_type_of(ev->py, object);
    // numpy.float64 is a subclass of float too.
    if (type && (type->kind == OBJECT_OTHER || type->kind == OBJECT_ARRAY || type->is_subclass))
        load_other(ev, object, &value);
    if (!type || (!value.kind && !load_contents(ev, object, type->kind, &value)))
        return eval_raise(ev, "", "the object at %#" PRIx64 " is damaged, or too large", object);
    value.object = object;
    return value;
}

const char *eval_type_name(struct evaluator *ev, const struct eval_value *value)
{
    static const char *const names[] = {"object", "NoneType", "bool",  "int",  "float", "complex",
                                        "str",    "bytes",    "tuple", "list", "deque", "set",
                                        "dict",   "array",    "slice", "dtype"};
    if (value->object)
        return object_type_of(ev->py, value->object)->name;
    if (value->library && value->kind != EVAL_DTYPE)
        return value->library == EVAL_TORCH ? "Tensor"
               : value->kind == EVAL_ARRAY  ? "numpy.ndarray"
                                            : "NumPy scalar";
    if (eval_is_string(value) && !cpython_since(ev->py, 3, 0))
        return value->kind == EVAL_STR ? "unicode" : "str";
    return names[value->kind];
}
