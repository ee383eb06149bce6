/** One test in a condition: what py-print would give, by itself or compared to another value. */
#pragma once

#include "debugger/values/path.h"
#include "unwinder/cpython/frames.h"

/** PATH or len(PATH), and then perhaps % MODULUS. */
struct operand {
    struct path path;
    bool is_length;
    int64_t modulus; // 0 if there is none
};

struct literal {
    const char *text;
    bool is_number;
    long double number;
    const struct path_step *string; // NULL unless it is one
};

struct comparison {
    struct operand left;
    const struct relation *relation; // NULL to ask whether `left` is true
    struct literal literal;
    const struct operand *right; // if this is there, it takes the literal's place
};

bool comparison_parse(struct arena *arena, const char *text, struct comparison *ret);

/** Fails where Python would raise an error, or would have to run code. */
struct error *comparison_evaluate(const struct comparison *comparison, struct cpython *py,
                                  const struct python_frame *frame, bool *ret);
