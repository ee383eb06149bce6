/** The secrets that were found by name, so that they can be found again without one. */
#pragma once

#include <stdbool.h>

#include "unwinder/support/address_map.h"

/** Set `arena`, and leave the rest zero. */
struct secret_set {
    struct arena *arena;
    struct address_map by_start; // of lists
    size_t count;
};

/** A secret too short to be told from other text is dropped. `is_cut`: it is only a start. */
void secret_set_add(struct secret_set *set, const char *text, size_t length, bool is_cut);
/** The length of the longest secret that `text` starts with; 0 if there is none. */
size_t secret_set_match(const struct secret_set *set, const char *text);
