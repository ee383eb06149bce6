#include "unwinder/support/address_map.h"

static struct address_entry *entry_for(const struct address_map *map, uint64_t key)
{
    size_t index = key * 0x9e3779b97f4a7c15 >> 32;
    for (;; index++) {
        struct address_entry *entry = &map->entries[index & (map->capacity - 1)];
        if (!entry->value || entry->key == key)
            return entry;
    }
}

void *address_map_get(const struct address_map *map, uint64_t key)
{
    return map->count ? entry_for(map, key)->value : NULL;
}

void address_map_put(struct arena *arena, struct address_map *map, uint64_t key, void *value)
{
    if (map->count * 2 >= map->capacity) {
        struct address_map old = *map;
        map->capacity = old.capacity ? old.capacity * 4 : 16;
        map->entries = arena_alloc(arena, map->capacity * sizeof(*map->entries));
        for (size_t i = 0; i < old.capacity; i++)
            if (old.entries[i].value)
                *entry_for(map, old.entries[i].key) = old.entries[i];
    }
    struct address_entry *entry = entry_for(map, key);
    map->count += !entry->value;
    *entry = (struct address_entry){key, value};
}

uint64_t address_map_hash(const void *data, size_t size)
{
    uint64_t hash = 0xcbf29ce484222325; // FNV-1a
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)data)[i]) * 0x100000001b3;
    return hash;
}
