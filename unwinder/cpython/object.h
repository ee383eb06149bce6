/** Types, strings and sequences. Each function fails on an object of the wrong kind. */
#pragma once

#include <gmp.h>

#include "unwinder/cpython/cpython.h"

enum object_kind {
    OBJECT_OTHER,
    OBJECT_NONE,
    OBJECT_BOOL,
    OBJECT_SMALL_INT, // 2.7's int
    OBJECT_INT,
    OBJECT_FLOAT,
    OBJECT_COMPLEX,
    OBJECT_STR,
    OBJECT_BYTES, // and 2.7's str
    OBJECT_TUPLE,
    OBJECT_LIST,
    OBJECT_DICT,
    OBJECT_SET,
    OBJECT_CELL,
    OBJECT_FUNCTION,
    OBJECT_BUILTIN,
    OBJECT_MODULE,
    OBJECT_EXCEPTION,
    OBJECT_TYPE,
    OBJECT_OLD_INSTANCE, // of a class without a base, in 2.7
    OBJECT_ARRAY,        // NumPy's
};

enum { TYPE_FLAG_HEAP = 1 << 9, TYPE_MAX_BASES = 64 };

struct object_type {
    uint64_t address, flags;
    const char *name;
    enum object_kind kind;
    bool is_subclass; // of the built-in type of that kind
};

/** NULL if `address` is not that of a type. */
const struct object_type *object_type_at(struct cpython *py, uint64_t address);
/** NULL if `object` is damaged. */
const struct object_type *object_type_of(struct cpython *py, uint64_t object);
bool object_is(struct cpython *py, uint64_t object, enum object_kind kind);
/** `type` or its nearest base with one of `names`, as for text_matches_any(). Either may be NULL.
 */
const struct object_type *object_base_named(struct cpython *py, const struct object_type *type,
                                            const char *names);
/** The addresses of a type and its bases, in the order in which attributes are looked up. */
size_t object_type_order(struct cpython *py, uint64_t type, uint64_t ret[static TYPE_MAX_BASES]);

/** Whether the object's type, or a base of that, has one of `names`. */
static inline bool object_is_a(struct cpython *py, uint64_t object, const char *names)
{
    return object_base_named(py, object_type_of(py, object), names);
}

/** A freed object keeps its type, but its count is zero or has become a link in a free list. */
bool object_is_alive(struct cpython *py, uint64_t object);

/** 0 for None, and else the object. */
static inline uint64_t object_or_null(struct cpython *py, uint64_t object)
{
    return object_is(py, object, OBJECT_NONE) ? 0 : object;
}

struct objects {
    uint64_t *items;
    size_t count, capacity;
};

/** By address, which is the fastest order to read them in. */
void objects_sort(struct objects *objects);

/** The word at `offset` after an object's header; 0 if it cannot be read. */
static inline uint64_t object_word(struct cpython *py, uint64_t object, int offset)
{
    return cpython_field(py, object, py->at.object_sizeof + offset);
}

/** The characters of a str, or the bytes of a bytes. */
struct characters {
    uint64_t data, length;
    size_t width;
};

bool object_characters(struct cpython *py, uint64_t object, struct characters *ret);
/** Take the character at `*index` and advance. */
bool object_next_character(struct cpython *py, const struct characters *text, uint64_t *index,
                           uint32_t *ret);
/** A name or a path, as UTF-8 in the arena, with the bytes that the file system gave. Or NULL. */
const char *object_text(struct cpython *py, uint64_t object);
bool object_equals_text(struct cpython *py, uint64_t object, const char *text);

/** The address and number of the items of a tuple or a list. */
bool object_items(struct cpython *py, uint64_t object, uint64_t *items, uint64_t *count);
/** Whether `object` is an int that fits. */
bool object_integer(struct cpython *py, uint64_t object, int64_t *ret);
/** The sign and the number of 30-bit digits of an int. */
uint64_t object_count_digits(struct cpython *py, uint64_t object, bool *negative);

/** Declares an int of any size, which is freed at the end of its block. */
#define AUTO_INTEGER(name)                                                                         \
    __attribute__((cleanup(object_clear_integer))) mpz_t name;                                     \
    mpz_init(name)

static inline void object_clear_integer(mpz_t *number)
{
    mpz_clear(*number);
}

/** For an int that object_integer() cannot hold. Fails if it has more digits than that. */
bool object_big_integer(struct cpython *py, uint64_t object, uint64_t max_digits, mpz_ptr ret);
