/** The code with which binding libraries and Cython pass a call between Python and the user's. */
#pragma once

#include "unwinder/snapshot/stack.h"

/** Mark such frames as plumbing, except where one may be all that is left of the user's function.
 */
void dispatch_mark(struct stack *stack);
