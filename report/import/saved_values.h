/** The members of a saved report's objects. One of the wrong type is named, and taken as absent. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "unwinder/support/memory.h"

struct saved_values {
    struct arena *arena;   // for the texts that are read
    struct arena *lasting; // for the warnings
    struct strings *warnings;
};

const char *saved_text(const struct saved_values *values, const json_t *object, const char *key);
/** From 0 to INT_MAX; else `fallback`. */
int saved_count(const struct saved_values *values, const json_t *object, const char *key,
                int fallback);
uint64_t saved_address(const struct saved_values *values, const json_t *object, const char *key);
bool saved_flag(const struct saved_values *values, const json_t *object, const char *key);
/** A list, or NULL. */
const json_t *saved_list(const struct saved_values *values, const json_t *object, const char *key);
/** Append the list's texts or, with `member`, that member of each of its objects. */
void saved_texts(const struct saved_values *values, const json_t *object, const char *key,
                 const char *member, struct strings *ret);

/** The place of the member's text in `names`, which may have gaps; 0 if absent; else `count`. */
size_t saved_choice(const struct saved_values *values, const json_t *object, const char *key,
                    const char *const *names, size_t count);
