#pragma once

#include "debugger/session/session.h"
#include "unwinder/cpython/eval/eval.h"

/** The values of Python expressions, given to the debugger in its own variables. */

enum result_form {
    RESULT_TEXT,    // a number, or else what repr() gives
    RESULT_OPENED,  // with members and elements, for an IDE
    RESULT_OPERAND, // the same for an expression of C's, whose floats are doubles
    RESULT_NUMBER,  // an operand that may not be an array, which the debugger would copy into the
                    // target
};

enum result_life {
    RESULT_ONCE,
    RESULT_DISPLAYED, // kept true at each stop, in the innermost frame of its function
    RESULT_BOUND,     // kept true on request, in its own frame
    RESULT_FLOATING,  // the same, in the frame that is then selected
};

/** Set `session` and `request`, and leave the rest zero. */
struct results {
    struct session *session;
    struct request *request;
    VECTOR(struct symbol_variable) symbols;
    VECTOR(const char *) variables; // that are to get those
    struct buffer commands;
    int count;
};

/** Evaluate `text`, which must parse. `*ret` becomes the name of the variable, an array of one
 * value. */
struct error *results_add(struct results *results, const struct python_frame *frame,
                          const char *text, enum result_form form, enum result_life life,
                          const char **ret);
/** Evaluate anew those that are kept true at each stop, or else the others. `selected` may be NULL.
 */
void results_update(struct results *results, bool at_stop, const struct python_frame *selected);
/** Make the reply set the variables. */
void results_finish(struct results *results);
