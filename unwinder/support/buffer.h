/** Growing bytes, always followed by a NUL. A zeroed buffer is empty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "unwinder/support/memory.h"

#define AUTO_BUFFER __attribute__((cleanup(buffer_deinit)))

struct buffer {
    char *data;
    size_t size, capacity;
};

/** Add `size` zero bytes and return their address. */
void *buffer_extend(struct buffer *buffer, size_t size);
void buffer_append(struct buffer *buffer, const void *data, size_t size);
void buffer_putc(struct buffer *buffer, int byte);
void buffer_puts(struct buffer *buffer, const char *text);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
/** Little-endian, in `size` bytes. */
void buffer_put_integer(struct buffer *buffer, uint64_t value, size_t size);
void buffer_patch_integer(struct buffer *buffer, size_t offset, uint64_t value, size_t size);
void buffer_put_uleb(struct buffer *buffer, uint64_t value);
void buffer_put_sleb(struct buffer *buffer, int64_t value);
void buffer_align(struct buffer *buffer, size_t alignment);
void buffer_truncate(struct buffer *buffer, size_t size);
/** Never NULL. */
const char *buffer_text(const struct buffer *buffer);
/** Append up to `limit` bytes of a file. On failure, errno says why. */
bool buffer_read_file(struct buffer *buffer, const char *path, size_t limit);
bool buffer_write_fd(const struct buffer *buffer, int fd);
void buffer_deinit(struct buffer *buffer);
