/** JSON read in place: as a tree, the reports of a large job would take gigabytes. */
#pragma once

#include <stdbool.h>

#include "unwinder/support/memory.h"

/** One value's text. That of a member which is absent is NULL. */
struct json_span {
    const char *start, *end;
};

/** Whether `text` is one valid value. The other functions take only what has passed this. */
bool json_is_valid(struct json_span text);

/** Step through an object or an array; `*at` starts as NULL. `key` is NULL for an array. */
bool json_next(struct json_span container, const char **at, struct json_span *key,
               struct json_span *value);

/** Find the members with these names, in one pass. */
void json_members(struct json_span object, const char *const *names, size_t count,
                  struct json_span *ret);

/** NULL unless it is a string. */
const char *json_text(struct arena *arena, struct json_span value);

/** `fallback` unless it is an integer from 0 to INT_MAX. */
int json_count(struct json_span value, int fallback);

bool json_equals(struct json_span value, const char *text);
