#pragma once

/** What an expression may cost. Past any of these it is an error. */
enum {
    EVAL_MAX_TEXT_SIZE = 8192,
    EVAL_MAX_DEPTH = 100,      // of its brackets and operators, and of the containers it compares
    EVAL_MAX_STEPS = 25000000, // items looked at, and words of memory used
    EVAL_MAX_MADE_ITEMS = 1000000, // in a string or a container that it makes
    EVAL_MAX_BITS = 1 << 20,       // in an int
};
