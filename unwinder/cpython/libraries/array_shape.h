/** Where an array's items are, and what they are. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { ARRAY_MAX_RANK = 64 };

enum array_item {
    ITEM_OTHER,
    ITEM_BOOL,
    ITEM_INTEGER,
    ITEM_UNSIGNED,
    ITEM_FLOAT,
    ITEM_COMPLEX,
    ITEM_OBJECT, // the address of one
    ITEM_BYTES,  // padded with zeros
    ITEM_TEXT,   // the same, in UTF-32
};

struct array {
    uint64_t data;
    int rank;
    int64_t shape[ARRAY_MAX_RANK];
    int64_t strides[ARRAY_MAX_RANK]; // in bytes
    enum array_item item;
    size_t item_size;
    const char *dtype;
    bool is_big_endian;
    bool is_bfloat; // a float of two bytes is bfloat16, and not IEEE's
};
