#include "unwinder/support/address_map.h"

#include <string.h>
#include <sys/auxv.h>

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

uint64_t address_map_secret[2];

/** Before any reader is forked, as their keys are compared. The kernel has put the bytes there. */
__attribute__((constructor)) static void choose_secret(void)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    memcpy(address_map_secret, (const void *)getauxval(AT_RANDOM), sizeof(address_map_secret));
}

static uint64_t rotate(uint64_t word, int bits)
{
    return word << bits | word >> (64 - bits);
}

static inline void mix(uint64_t v[static 4], uint64_t word)
{
    v[3] ^= word;
    v[0] += v[1];
    v[2] += v[3];
    v[1] = rotate(v[1], 13) ^ v[0];
    v[3] = rotate(v[3], 16) ^ v[2];
    v[0] = rotate(v[0], 32) + v[3];
    v[2] += v[1];
    v[3] = rotate(v[3], 21) ^ v[0];
    v[1] = rotate(v[1], 17) ^ v[2];
    v[2] = rotate(v[2], 32);
    v[0] ^= word;
}

/** SipHash-1-3, by Aumasson and Bernstein. */
uint64_t address_map_hash(const void *data, size_t size)
{
    const uint64_t *key = address_map_secret;
    uint64_t v[] = {key[0] ^ 0x736f6d6570736575, key[1] ^ 0x646f72616e646f6d,
                    key[0] ^ 0x6c7967656e657261, key[1] ^ 0x7465646279746573},
             word, last = (uint64_t)size << 56;
    const uint8_t *bytes = data;
    for (; size >= sizeof(word); size -= sizeof(word), bytes += sizeof(word)) {
        memcpy(&word, bytes, sizeof(word));
        mix(v, word);
    }
    while (size--)
        last |= (uint64_t)bytes[size] << 8 * size;
    mix(v, last);
    v[2] ^= 0xff;
    for (int round = 0; round < 3; round++)
        mix(v, 0);
    return v[0] ^ v[1] ^ v[2] ^ v[3];
}

uint64_t address_map_text(const char *text)
{
    return text ? address_map_hash(text, strlen(text)) : 0;
}

void *address_map_at(struct arena *arena, struct address_map *map, uint64_t key, size_t size)
{
    void *value = address_map_get(map, key);
    if (!value)
        address_map_put(arena, map, key, value = arena_alloc(arena, size));
    return value;
}
