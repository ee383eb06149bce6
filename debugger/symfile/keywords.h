/**
 * On the CLI a Python frame is in C++, which has keywords that are names in Python. A macro adds a
 * dollar sign to each, and a hidden variable or a member of that name has one too.
 */
#pragma once

#include "unwinder/support/buffer.h"

bool keywords_include(const char *name);
/** The name, with its dollar sign if it needs one. */
const char *keywords_rename(struct arena *arena, const char *name);
/** The contents of .debug_macinfo. */
void keywords_put_macros(struct buffer *out);
