/** Bounded little-endian reading of foreign bytes. Past the end it gives zeros and sets `failed`.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct cursor {
    const uint8_t *next;
    size_t left;
    bool failed;
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
    return (struct cursor){.next = data, .left = size};
}

/** Step over `size` bytes and return their address, or NULL. */
static inline const void *cursor_take(struct cursor *cursor, size_t size)
{
    if (size > cursor->left || !cursor->next) {
        cursor->failed = true;
        cursor->left = 0;
        return NULL;
    }
    cursor->next += size;
    cursor->left -= size;
    return cursor->next - size;
}

static inline uint64_t cursor_integer(struct cursor *cursor, size_t size)
{
    const uint8_t *bytes = cursor_take(cursor, size);
    uint64_t value = 0;
    while (bytes && size--)
        value = value << 8 | bytes[size];
    return value;
}

/** The integer `offset` bytes ahead, without moving. */
static inline uint64_t cursor_peek(struct cursor cursor, size_t offset, size_t size)
{
    cursor_take(&cursor, offset);
    return cursor_integer(&cursor, size);
}
