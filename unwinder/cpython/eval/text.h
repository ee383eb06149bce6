#pragma once

#include "unwinder/cpython/eval/value.h"
#include "unwinder/cpython/repr/repr.h"

/** Append a value as repr() has it. A part of an array reads as its tolist() does. */
void eval_text_append(struct evaluator *ev, const struct eval_value *value,
                      const struct repr_limits *limits, struct buffer *out);
