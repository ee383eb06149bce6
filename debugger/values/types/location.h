/** A DWARF location that holds a value itself. Its size depends on the shape alone. */
#pragma once

#include "debugger/values/types/shape.h"

/**
 * gdb would call the target's malloc to compute with an array that is in no place, so an array or a
 * struct is made of pieces. But gdb takes an assignment to those without a word. So each has a lock
 * in it: a piece of no size, in a place that gdb can read and cannot write.
 */
struct location_lock {
    enum { LOCK_NONE, LOCK_REGISTER, LOCK_MEMORY } kind;
    uint64_t place; // a DWARF register's number, or an address
};

struct location_options {
    struct value_reader *reader;
    struct location_lock lock;
    /** A variable with no value is an error, and not `<optimized out>`: an IDE then asks anew. */
    bool absence_is_error;
};

/** `value` may be NULL. The parts of it that do not fit the shape are left without a value. */
void location_write(const struct location_options *options, const struct shape *shape,
                    const struct value *value, struct buffer *out);
