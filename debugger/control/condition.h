/** The condition of a Python breakpoint: comparisons, with `and`, `or`, `not` and brackets. */
#pragma once

#include "unwinder/cpython/frames.h"

struct condition;

struct error *condition_parse(struct arena *arena, const char *text, const struct condition **ret);

/** Fails where Python would raise an error, or would have to run code. */
struct error *condition_evaluate(const struct condition *condition, struct cpython *py,
                                 const struct python_frame *frame, bool *ret);
