/** What a Python object holds: its items, its keys or its attributes. */
#pragma once

#include "unwinder/cpython/cpython.h"

struct member {
    const char *name; // of an attribute, or of a named tuple's field; else NULL
    uint64_t key;     // in a dict; else 0
    uint64_t object;
};

struct members {
    enum { MEMBERS_NONE, MEMBERS_ITEMS, MEMBERS_KEYS, MEMBERS_ATTRIBUTES } kind;
    uint64_t total;
    VECTOR(struct member) list; // it may end early, at damage or at a limit of the walk
};

/** Read up to `limit` of them, from number `first`. An object that reads as one value has none. */
void members_read(struct cpython *py, uint64_t object, uint64_t first, size_t limit,
                  struct arena *arena, struct members *ret);
