/** Strings, and making the target's text safe to show. */
#pragma once

#include "unwinder/support/buffer.h"

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/** Whether `text` matches one of the space-separated names, each of which may end in `*`. */
bool text_matches_any(const char *text, const char *patterns);
/** The value of `name` among settings of the form NAME=VALUE; NULL if it has none. */
const char *text_setting(const struct strings *settings, const char *name);
/** What follows the last slash. */
const char *text_basename(const char *path);
/** As one word for a shell. */
const char *text_shell_word(struct arena *arena, const char *text);

/** Decode one character and advance. Returns -1, past one byte, for what is not UTF-8. */
int32_t text_next_character(const char **text);
void text_append_utf8(struct buffer *out, uint32_t character);
/** Append `\xNN`, `\uNNNN` or `\UNNNNNNNN`. */
void text_append_code_point(struct buffer *out, uint32_t character);
/** Append, escaping bytes that are not UTF-8, and what could move or reorder text on a terminal. */
void text_append_escaped(struct buffer *out, const char *text);
