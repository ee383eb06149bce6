#pragma once

#include "unwinder/cpython/eval/items.h"

/** Truth, comparisons and membership. */

bool compare_is_true(struct evaluator *ev, const struct eval_value *value);
/** `relation` is one of Python's ten, such as "<=" or "not in". */
struct eval_value compare_by(struct evaluator *ev, const char *relation,
                             const struct eval_value *left, const struct eval_value *right);
/** Take a walk over a dict or a set to that key. Fails if there is none. */
bool compare_find_key(struct evaluator *ev, struct item_walk *walk, const struct eval_value *key);
