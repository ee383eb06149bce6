#pragma once

#include "unwinder/cpython/eval/value.h"

/** Arithmetic on numbers: Python's, and that of NumPy and PyTorch where it is sure to be the same.
 */

enum eval_order { ORDER_BELOW, ORDER_EQUAL, ORDER_ABOVE, ORDER_NONE };

/** `sign` is an operator, or "abs". */
struct eval_value numbers_unary(struct evaluator *ev, const char *sign,
                                const struct eval_value *number);
struct eval_value numbers_binary(struct evaluator *ev, const char *sign,
                                 const struct eval_value *left, const struct eval_value *right);
enum eval_order numbers_compare(struct evaluator *ev, const struct eval_value *left,
                                const struct eval_value *right);
/** The nearest double to a bool, an int or a float; the real part of a complex. */
double numbers_as_double(struct evaluator *ev, const struct eval_value *number);
/** An int, or the nearest that has 64 bits. */
int64_t numbers_clamp(const struct eval_value *integer);
