/** A hash table from 64-bit keys to pointers, in an arena. A zeroed map is empty. */
#pragma once

#include <stdint.h>

#include "unwinder/support/memory.h"

struct address_entry {
    uint64_t key;
    void *value; // NULL for a free entry
};

struct address_map {
    struct address_entry *entries;
    size_t count, capacity;
};

/** NULL if absent. */
void *address_map_get(const struct address_map *map, uint64_t key);
/** `value` must not be NULL. */
void address_map_put(struct arena *arena, struct address_map *map, uint64_t key, void *value);
/** The value, which is `size` zeroed bytes of the arena if the key is new. */
void *address_map_at(struct arena *arena, struct address_map *map, uint64_t key, size_t size);
/**
 * A key that stands for a run of bytes. It depends on a secret of this process, so no target or
 * file can be made to give two texts one key. Nothing that is printed or saved may depend on it.
 */
uint64_t address_map_hash(const void *data, size_t size);
/** `text` may be NULL. */
uint64_t address_map_text(const char *text);

/** A key that stands for a list of integers. */
#define address_map_mix(...)                                                                       \
    address_map_hash((const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}))

/** To be handed on with any keys that outlive an exec. */
extern uint64_t address_map_secret[2];
