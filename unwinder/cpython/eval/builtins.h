#pragma once

#include "unwinder/cpython/eval/value.h"

/** Calls of len, abs, min, max, sum, type and isinstance. A call of anything else is refused. */
struct eval_value builtins_call(struct evaluator *ev, const struct eval_value *function,
                                const struct eval_value *arguments, int64_t count);
