#pragma once

#include "unwinder/cpython/eval/value.h"

/** What an object's class decides: which operations are its own code, and its attributes. */

/** The first of the space-separated `methods` that the class may define in its own way, or NULL. */
const char *classes_overridden(struct evaluator *ev, const struct eval_value *value,
                               const char *methods);
/** Fails, with an error that names the method, if there is such a one. Also after an earlier error.
 */
bool classes_are_plain(struct evaluator *ev, const struct eval_value *value, const char *methods);
struct eval_value classes_attribute(struct evaluator *ev, const struct eval_value *value,
                                    const char *name);
