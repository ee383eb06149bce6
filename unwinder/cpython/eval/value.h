#pragma once

#include <sys/param.h>

#include "unwinder/cpython/libraries/array_shape.h"
#include "unwinder/cpython/object.h"
#include "unwinder/support/error.h"

/** The values that an expression computes with: the target's objects, and those that it makes. */

enum eval_kind {
    EVAL_OBJECT, // known only by its class and its attributes
    EVAL_NONE,
    EVAL_BOOL,
    EVAL_INT,
    EVAL_FLOAT,
    EVAL_COMPLEX,
    EVAL_STR,
    EVAL_BYTES,
    EVAL_TUPLE,
    EVAL_LIST,
    EVAL_DEQUE,
    EVAL_SET,
    EVAL_DICT,
    EVAL_ARRAY, // NumPy's or PyTorch's
    EVAL_SLICE,
    EVAL_DTYPE,
};

enum eval_library { EVAL_PYTHON, EVAL_NUMPY, EVAL_TORCH };

/** The items of a string or a container. */
struct eval_items {
    uint64_t address; // of the first in the target, if they lie in a row there
    int64_t stride;
    const void *made; // code points, or values; a dict's keys and values alternate
    int64_t count;
};

struct eval_value {
    enum eval_kind kind;
    uint64_t object; // 0 if the expression has made it
    /** A library's numbers have a width, and follow its rules. */
    enum eval_library library;
    uint8_t width;
    bool is_unsigned, is_bfloat;
    const char *numpy_class; // its name in that module, if the value is new and that is known
    union {
        struct {
            mp_limb_t only_limb;
            const mp_limb_t *limbs; // NULL if there is at most one
            mp_size_t signed_size;
        };
        struct {
            double real, imaginary;
        };
        struct eval_items items; // a slice has three
        struct {
            const struct array *array;
            bool has_elements;
        };
        const char *dtype;
    };
};

/** One evaluation. After its first error, the values that it gives mean nothing. */
struct evaluator {
    struct cpython *py;
    struct arena *arena;
    struct error *error;
    uint64_t steps;
    size_t unsaved_reads;      // the target's, at the first step
    bool has_compared_scalars; // of a library, whose truth values are not Python's
};

/** Each of these notes the error, unless there is one, and gives a value to return. */
struct eval_value eval_raise(struct evaluator *ev, const char *exception, const char *format, ...)
    PRINTF_LIKE(3);
/** For what Python would answer, but only by running code. `format` describes the subject. */
struct eval_value eval_refuse(struct evaluator *ev, const char *format, ...) PRINTF_LIKE(2);
/** Count a unit of work. Fails after an error, and past the limit. */
bool eval_may_go_on(struct evaluator *ev);
/** Room for the items of a new value; NULL, with an error, if they are too many. */
void *eval_allocate(struct evaluator *ev, int64_t count, size_t size);

/** A subclass's instance gets the kind of its base: see classes.h for what it may override. */
struct eval_value eval_load(struct evaluator *ev, uint64_t object);
const char *eval_type_name(struct evaluator *ev, const struct eval_value *value);

struct eval_value eval_integer(int64_t number);
struct eval_value eval_big_integer(struct arena *arena, mpz_srcptr number);
/** For a bool or an int. The result points into `value` and `room`. */
mpz_srcptr eval_as_integer(const struct eval_value *value, mpz_ptr room);

static inline struct eval_value eval_bool(bool truth)
{
    return (struct eval_value){.kind = EVAL_BOOL, .only_limb = truth, .signed_size = truth};
}

static inline struct eval_value eval_float(double number)
{
    return (struct eval_value){.kind = EVAL_FLOAT, .real = number};
}

static inline struct eval_value eval_complex(double real, double imaginary)
{
    return (struct eval_value){.kind = EVAL_COMPLEX, .real = real, .imaginary = imaginary};
}

static inline struct eval_value eval_made(enum eval_kind kind, const void *items, int64_t count)
{
    return (struct eval_value){.kind = kind, .items = {.made = items, .count = count}};
}

static inline bool eval_is_integer(const struct eval_value *value)
{
    return value->kind == EVAL_BOOL || value->kind == EVAL_INT;
}

static inline bool eval_is_number(const struct eval_value *value)
{
    return value->kind >= EVAL_BOOL && value->kind <= EVAL_COMPLEX;
}

static inline bool eval_is_string(const struct eval_value *value)
{
    return value->kind == EVAL_STR || value->kind == EVAL_BYTES;
}

/** A string, a tuple or a list. */
static inline bool eval_is_sequence(const struct eval_value *value)
{
    return value->kind >= EVAL_STR && value->kind <= EVAL_LIST;
}

static inline bool eval_has_items(const struct eval_value *value)
{
    return value->kind >= EVAL_STR && value->kind <= EVAL_DICT;
}
