/** Writes JSON straight into a buffer: a tree of a million frames would cost more than the rest. */
#pragma once

#include "unwinder/support/buffer.h"

// `key` is NULL for an item of an array. Commas are added as needed.
void json_put_open(struct buffer *out, const char *key, char bracket);
void json_put_close(struct buffer *out, char bracket);
/** Text that is already JSON. */
void json_put_raw(struct buffer *out, const char *key, const char *json);
void json_put_integer(struct buffer *out, const char *key, int64_t number);
void json_put_address(struct buffer *out, const char *key, uint64_t address);

// What is unknown is absent, so each of these writes nothing for NULL, 0 or false.
/** In ASCII, so that nothing in it can act on a terminal. A byte that is not UTF-8 reads `\xNN`. */
void json_put_string(struct buffer *out, const char *key, const char *text);
void json_put_number(struct buffer *out, const char *key, int64_t number);
void json_put_flag(struct buffer *out, const char *key, bool flag);
void json_put_strings(struct buffer *out, const char *key, const char *const *items, size_t count);
