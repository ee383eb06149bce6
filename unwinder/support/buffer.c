#include "unwinder/support/buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/** The bytes are not set, but for the NUL after them. */
static char *lengthen(struct buffer *buffer, size_t size)
{
    if (!buffer->data || buffer->capacity - buffer->size <= size) {
        buffer->capacity = MAX(buffer->capacity * 2, buffer->size + size + 64);
        buffer->data = memory_resize(buffer->data, buffer->capacity);
    }
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
    return buffer->data + buffer->size - size;
}

void *buffer_extend(struct buffer *buffer, size_t size)
{
    return memset(lengthen(buffer, size), 0, size);
}

void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    if (size)
        memcpy(lengthen(buffer, size), data, size);
}

void buffer_putc(struct buffer *buffer, int byte)
{
    *lengthen(buffer, 1) = (char)byte;
}

void buffer_puts(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    AUTO_FREE char *text = MEMORY_FORMAT(format);
    buffer_puts(buffer, text);
}

void buffer_put_integer(struct buffer *buffer, uint64_t value, size_t size)
{
    buffer_extend(buffer, size);
    buffer_patch_integer(buffer, buffer->size - size, value, size);
}

void buffer_patch_integer(struct buffer *buffer, size_t offset, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++, value >>= 8)
        buffer->data[offset + i] = (char)value;
}

void buffer_put_uleb(struct buffer *buffer, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        buffer_putc(buffer, (int)(value & 0x7f) | 0x80);
    buffer_putc(buffer, (int)value);
}

void buffer_put_sleb(struct buffer *buffer, int64_t value)
{
    for (; value < -0x40 || value >= 0x40; value >>= 7)
        buffer_putc(buffer, (int)(value & 0x7f) | 0x80);
    buffer_putc(buffer, (int)(value & 0x7f));
}

void buffer_align(struct buffer *buffer, size_t alignment)
{
    buffer_extend(buffer, (alignment - buffer->size % alignment) % alignment);
}

void buffer_truncate(struct buffer *buffer, size_t size)
{
    if (size < buffer->size) {
        buffer->size = size;
        buffer->data[size] = '\0';
    }
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

bool buffer_read_file(struct buffer *buffer, const char *path, size_t limit)
{
    // O_NONBLOCK: a path that the target chose may name a FIFO.
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return false;
    while (limit) {
        char block[16384];
        ssize_t size = read(fd, block, MIN(sizeof(block), limit));
        if (size <= 0)
            return size == 0;
        buffer_append(buffer, block, size);
        limit -= size;
    }
    return true;
}

bool buffer_write_fd(const struct buffer *buffer, int fd)
{
    for (size_t done = 0; done < buffer->size;) {
        ssize_t size = write(fd, buffer->data + done, buffer->size - done);
        if (size < 0 && errno != EINTR)
            return false;
        done += MAX(size, 0);
    }
    return true;
}

void buffer_deinit(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}
