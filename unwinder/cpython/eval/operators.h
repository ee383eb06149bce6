#pragma once

#include "unwinder/cpython/eval/value.h"

/** The arithmetic operators, on values of any kind. */

/** `sign` may also be "abs". */
struct eval_value operators_unary(struct evaluator *ev, const char *sign,
                                  const struct eval_value *value);
struct eval_value operators_binary(struct evaluator *ev, const char *sign,
                                   const struct eval_value *left, const struct eval_value *right);
