/** A Python object as a tree of bounded size, for a debugger to compute with and to open. */
#pragma once

#include "unwinder/cpython/cpython.h"

enum value_kind {
    VALUE_TEXT, // only its repr is known
    VALUE_BOOL,
    VALUE_INTEGER,
    VALUE_FLOAT,
    VALUE_SEQUENCE,
    VALUE_RECORD, // its members have names
};

struct value {
    enum value_kind kind;
    const char *name; // as a member of a record
    const char *class_name;
    const char *text; // NULL for a sequence or a record
    bool is_word;     // a string or None, which nobody takes for a number
    int64_t integer;
    uint64_t object; // 0 for a part of an array
    struct value *members;
    size_t count;
    uint64_t total; // more than `count` if it was cut
    const struct value *parent;
};

/** Set `py` and `arena`, and leave the rest zero. It serves one instant. */
struct value_reader {
    struct cpython *py;
    struct arena *arena;
    struct address_map texts;
    size_t count; // of the values that it has read
};

/** Open the object level by level, into at most `budget` values. `text` is its repr. */
const struct value *value_read(struct value_reader *reader, uint64_t object, const char *text,
                               size_t budget);

/** A short repr of any value. */
const char *value_text(struct value_reader *reader, const struct value *value);

static inline bool value_is_open(const struct value *value)
{
    return value->kind == VALUE_SEQUENCE || value->kind == VALUE_RECORD;
}
