#include "unwinder/support/memory.h"

#include <malloc.h>
#include <stdalign.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// A sanitizer sees an overrun only at the end of a chunk.
#ifdef ARENA_SEPARATE_BLOCKS
enum { CHUNK_SIZE = 0 };
#else
enum { CHUNK_SIZE = 64 * 1024 };
#endif

struct arena_chunk {
    struct arena_chunk *next;
    size_t used, size;
    alignas(max_align_t) char data[];
};

static void *checked(void *block)
{
    if (!block) {
        fputs("pyframes: out of memory\n", stderr);
        _exit(1);
    }
    return block;
}

void *memory_zeroed(size_t size)
{
    return checked(calloc(1, size ? size : 1));
}

void *memory_resize(void *block, size_t size)
{
    return checked(realloc(block, size ? size : 1));
}

char *memory_vprintf(const char *format, va_list arguments)
{
    char *text;
    return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *memory_printf(const char *format, ...)
{
    return MEMORY_FORMAT(format);
}

void memory_free_pointer(void *pointer)
{
    free(*(void **)pointer);
}

void memory_close_fd(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

void memory_use_huge_pages(void)
{
    enum { HUGE_PAGE = 2 << 20, HEAP_SIZE = 24 << 20 };
    mallopt(M_MMAP_THRESHOLD, HEAP_SIZE + HUGE_PAGE);
    mallopt(M_TRIM_THRESHOLD, 2 * HEAP_SIZE);
    // The heap keeps this room once it is freed. A small reading never gets past its start.
    char *room = malloc(HEAP_SIZE);
    if (room)
        madvise(room + HUGE_PAGE / 4 + -(uintptr_t)(room + HUGE_PAGE / 4) % HUGE_PAGE,
                HEAP_SIZE - 2 * HUGE_PAGE, MADV_HUGEPAGE);
    free(room);
}

void *arena_alloc(struct arena *arena, size_t size)
{
    size = (size + alignof(max_align_t) - 1) & -alignof(max_align_t);
    struct arena_chunk *chunk = arena->chunks;
    if (!chunk || chunk->size - chunk->used < size) {
        size_t capacity = size > CHUNK_SIZE / 4 ? size : CHUNK_SIZE;
        // A large block gets a chunk of its own, behind the one that is being filled.
        struct arena_chunk **link = chunk && capacity == size ? &chunk->next : &arena->chunks;
        chunk = memory_zeroed(sizeof(*chunk) + capacity);
        chunk->size = capacity;
        chunk->next = *link;
        *link = chunk;
    }
    chunk->used += size;
    return chunk->data + chunk->used - size;
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
    void *copy = arena_alloc(arena, size + 1);
    return size ? memcpy(copy, data, size) : copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
    return text ? arena_copy(arena, text, strlen(text)) : NULL;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    AUTO_FREE char *text = MEMORY_FORMAT(format);
    return arena_strdup(arena, text);
}

void *arena_grow(struct arena *arena, void *items, size_t count, size_t *capacity, size_t size)
{
    if (count < *capacity) {
        memset((char *)items + count * size, 0, size);
        return items;
    }
    *capacity = count ? count * 2 : 8;
    void *grown = arena_alloc(arena, *capacity * size);
    return count ? memcpy(grown, items, count * size) : grown;
}

void arena_deinit(struct arena *arena)
{
    while (arena->chunks) {
        struct arena_chunk *chunk = arena->chunks;
        arena->chunks = chunk->next;
        free(chunk);
    }
}
