/** Dicts, and the attributes of instances. */
#pragma once

#include "unwinder/cpython/cpython.h"

struct dict_walk {
    struct cpython *py;
    uint64_t keys, entries, entry_size, key_offset;
    uint64_t anchor; // a word that changes when the values move
    uint64_t values; // where they are kept apart from the keys; else 0
    uint64_t order;  // the bytes that give those values' order; else 0
    int64_t order_step;
    uint64_t index, count;
    uint64_t skipped; // empty entries
    bool damaged;
    bool is_cut; // it gave up, at a limit
};

/** Start on a dict. If it is not one, the walk is empty and `damaged`. */
void dict_walk_start(struct cpython *py, uint64_t dict, struct dict_walk *ret);
/** Start on an instance's attributes, slots aside. The walk is empty if it has none. */
void dict_walk_attributes(struct cpython *py, uint64_t object, struct dict_walk *ret);
/** The next item, in the dict's own order. */
bool dict_walk_next(struct dict_walk *walk, uint64_t *key, uint64_t *value);

/**
 * Count an empty entry that a walk has passed. A table keeps its size when it is drained, so a walk
 * may pass millions. Fails past a limit that all the long walks share.
 */
bool dict_may_skip(struct cpython *py, uint64_t *skipped);

/** Set `py` and `object`, and leave the rest zero. */
struct slot_walk {
    struct cpython *py;
    uint64_t object, type, member;
    int steps;
};

/** The next of an instance's `__slots__` that has a value. `*name` may be NULL. */
bool dict_next_slot(struct slot_walk *walk, const char **name, uint64_t *value);

/**
 * Where a type's instances keep the member or slot that has one of `names`, as for
 * text_matches_any(); or LAYOUT_ABSENT.
 */
int dict_member_offset(struct cpython *py, uint64_t type, const char *names);

/** Addresses of words. Nothing rebinds the name without a write to one of them. */
struct dict_place {
    uint64_t value;  // or, while there is no room for one, the count of keys; 0 if it can have none
    uint64_t anchor; // changes when the values move
};

struct dict_place dict_find_place(struct cpython *py, uint64_t dict, const char *key);
struct dict_place dict_find_attribute_place(struct cpython *py, uint64_t object, const char *name);

/** Each of these gives 0 if there is none. */
uint64_t dict_walk_search(struct dict_walk *walk, const char *name);
uint64_t dict_lookup(struct cpython *py, uint64_t dict, const char *key);
uint64_t dict_attribute(struct cpython *py, uint64_t object, const char *name);
/**
 * Look along the bases of a class, or of an instance's class, as Python does. From 3.12 the
 * built-in types keep their dicts elsewhere, so a name that one of those may define gives 0.
 */
uint64_t dict_class_attribute(struct cpython *py, uint64_t object_or_type, const char *name);
/** The same for a type, and say whether the answer is 0 only for that reason. */
uint64_t dict_type_attribute(struct cpython *py, uint64_t type, const char *name, bool *is_unknown);
