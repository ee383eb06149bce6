/** The C++ exception that ended a program. */
#pragma once

#include "unwinder/image/stack.h"

struct cxx_exception {
    const char *type; // NULL if none was found
    const char *text; // what what() returns; NULL if it has none, or that cannot be worked out
};

/** Look among the frame's words for an exception that std::terminate() is handling. */
bool exception_find(struct target *target, const struct native_frame *frame,
                    struct cxx_exception *ret);
