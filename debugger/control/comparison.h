/** The condition of a py-break: what py-print would give, compared to a literal. */
#pragma once

#include "debugger/values/path.h"
#include "unwinder/cpython/frames.h"

struct comparison {
    struct path left;
    const char *operator;
    const char *literal;
    bool is_number;
    long double number;
    const struct path_step *string; // NULL unless the literal is one
};

struct error *comparison_parse(struct arena *arena, const char *text, struct comparison *ret);

/** Fails where Python would raise an error, or would have to run code. */
struct error *comparison_evaluate(const struct comparison *comparison, struct cpython *py,
                                  const struct python_frame *frame, bool *ret);
