/** The words of Numba's mangled names: a length, and text in which "_xx" may stand for a byte. */
#pragma once

#include "unwinder/support/buffer.h"

/** Replace `ret` with the word at `*text`, as it is, and advance. */
bool numba_word_next(const char **text, struct buffer *ret);
bool numba_word_skip(const char **text, const char *prefix);
/** Append a word of a module's or a function's name. */
void numba_word_append_name(const char *word, struct buffer *out);
/** Append a word of a type's name, which has punctuation too. */
void numba_word_append_type(const char *word, struct buffer *out);
