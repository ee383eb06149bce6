#pragma once

#include "unwinder/cpython/eval/value.h"

/** `value[index]`, for sequences, dicts and arrays. */
struct eval_value subscript_apply(struct evaluator *ev, const struct eval_value *value,
                                  const struct eval_value *index);
/** What Python lacks: a slice of a dict, a set or a deque, by the order of its items. */
struct eval_value subscript_by_position(struct evaluator *ev, const struct eval_value *value,
                                        const struct eval_value *slice);
/** An array's `shape`, `ndim`, `size` or `dtype`. Fails, with no error, for anything else. */
bool subscript_array_attribute(struct evaluator *ev, const struct eval_value *value,
                               const char *name, struct eval_value *ret);
