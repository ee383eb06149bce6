#pragma once

#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/eval/value.h"
#include "unwinder/cpython/set.h"

/** The items of strings, containers and arrays, as their built-in types keep them. */

/** An index must be in range. */
uint32_t items_character(struct evaluator *ev, const struct eval_value *string, int64_t index);
/** For a sequence, a deque, a set that the expression made, or the first axis of an array. */
struct eval_value items_at(struct evaluator *ev, const struct eval_value *value, int64_t index);
/** The number or the object that an array of rank 0 holds; any other value as it is. */
struct eval_value items_unbox(struct evaluator *ev, struct eval_value value);
/** `array` is a part of `whole`. */
struct eval_value items_of_array(struct evaluator *ev, const struct eval_value *whole,
                                 const struct array *array);

/** Set `over`, and leave the rest zero. */
struct item_walk {
    const struct eval_value *over;
    int64_t index;
    struct dict_walk dict;
    struct set_walk set;
    uint64_t mapped; // the value of the last key, in a dict of the target's
};

/** The next item, or a dict's next key. Fails at the end, and after an error. */
bool items_next(struct evaluator *ev, struct item_walk *walk, struct eval_value *ret);
/** The value of the key that the walk has just given. */
struct eval_value items_mapped(struct evaluator *ev, const struct item_walk *walk);
/** Two sequences of a kind as one, `times` times over. `second` may be NULL. */
struct eval_value items_join(struct evaluator *ev, const struct eval_value *first,
                             const struct eval_value *second, int64_t times);
