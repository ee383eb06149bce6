/** Bounded little-endian reading of foreign bytes. Past the end it gives zeros and sets `failed`.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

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

/** `*bits` is how many the number had. */
static inline uint64_t cursor_leb(struct cursor *cursor, unsigned *bits)
{
    uint64_t value = 0, byte;
    *bits = 0;
    do {
        byte = cursor_integer(cursor, 1);
        value |= (byte & 0x7f) << *bits;
        *bits += 7;
    } while (byte & 0x80 && *bits < 64);
    return value;
}

static inline uint64_t cursor_uleb(struct cursor *cursor)
{
    return cursor_leb(cursor, &(unsigned){0});
}

static inline int64_t cursor_sleb(struct cursor *cursor)
{
    unsigned bits;
    uint64_t value = cursor_leb(cursor, &bits);
    return (int64_t)(bits < 64 && value >> (bits - 1) ? value | UINT64_MAX << bits : value);
}

/** Step over a string and its NUL. NULL if it has none. */
static inline const char *cursor_string(struct cursor *cursor)
{
    return cursor_take(cursor,
                       cursor->next ? strnlen((const char *)cursor->next, cursor->left) + 1 : 1);
}
