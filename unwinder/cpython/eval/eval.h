#pragma once

#include "unwinder/cpython/eval/parser.h"
#include "unwinder/cpython/frames.h"

/**
 * Evaluating a Python expression from the target's memory, with no code run there. The result is
 * the one that eval() would give, or an error: Python's own exception, or that code would be
 * needed.
 */

struct eval_scope {
    const struct python_frame *frame; // may be NULL
    /** A node that stands for this object, such as a name that only the debugger knows. May be
     * NULL. */
    const struct node *bound;
    uint64_t bound_object;
    bool slices_by_position; // see subscript.h
};

struct eval_value eval_tree(struct evaluator *ev, const struct eval_scope *scope,
                            const struct node *tree);
/** The truth of a condition in a frame. */
struct error *eval_condition(struct cpython *py, const struct python_frame *frame,
                             const struct node *tree, bool *ret);
