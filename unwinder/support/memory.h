/** Allocation. Running out of memory ends the program, so no caller checks for it. */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(index) __attribute__((format(printf, index, (index) + 1)))
#define AUTO_FREE __attribute__((cleanup(memory_free_pointer)))
#define AUTO_FD __attribute__((cleanup(memory_close_fd)))

void *memory_zeroed(size_t size);
void *memory_resize(void *block, size_t size);
char *memory_printf(const char *format, ...) PRINTF_LIKE(1);
char *memory_vprintf(const char *format, va_list arguments);

/** In a function like printf(): the text that its arguments make, which is the caller's to free. */
#define MEMORY_FORMAT(format)                                                                      \
    ({                                                                                             \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        char *formatted = memory_vprintf(format, arguments);                                       \
        va_end(arguments);                                                                         \
        formatted;                                                                                 \
    })
void memory_free_pointer(void *pointer);
void memory_close_fd(const int *fd);

/** For a process that reads one target and exits: page faults would take a third of its time. */
void memory_use_huge_pages(void);

/** Blocks that are freed together. A zeroed arena is empty. */
struct arena {
    struct arena_chunk *chunks;
};

/** Zeroed, and aligned for any type. */
void *arena_alloc(struct arena *arena, size_t size);
/** A copy with a NUL after it. */
void *arena_copy(struct arena *arena, const void *data, size_t size);
/** NULL gives NULL. */
char *arena_strdup(struct arena *arena, const char *text);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);
void arena_deinit(struct arena *arena);
#define AUTO_ARENA __attribute__((cleanup(arena_deinit)))

/** A growing array in an arena. Pushing may move the items. */
#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

struct strings {
    const char **items;
    size_t count, capacity;
};

/** Add a zeroed item and return its address. */
#define vector_push(arena, vector)                                                                 \
    ((vector)->items = arena_grow((arena), (vector)->items, (vector)->count, &(vector)->capacity,  \
                                  sizeof(__typeof__(*(vector)->items))),                           \
     &(vector)->items[(vector)->count++])

/** What follows the last item. C allows no sum with a null pointer, even of 0. */
#define vector_end(vector) ((vector)->count ? (vector)->items + (vector)->count : (vector)->items)

/** Make an empty vector with room for `room` items. */
#define vector_reserve(arena, vector, room)                                                        \
    (*(vector) = (__typeof__(*(vector))){arena_alloc((arena), (room) * sizeof(*(vector)->items)),  \
                                         0, (room)})

// NOLINTBEGIN(bugprone-macro-parentheses): `item` is declared here
#define vector_each(item, vector)                                                                  \
    for (__typeof__((vector)->items + 0) item = (vector)->items;                                   \
         item && item < (vector)->items + (vector)->count; item++)
// NOLINTEND(bugprone-macro-parentheses)

#define vector_sort(vector, compare)                                                               \
    ((vector)->count                                                                               \
         ? qsort((vector)->items, (vector)->count, sizeof(__typeof__(*(vector)->items)), compare)  \
         : (void)0)

void *arena_grow(struct arena *arena, void *items, size_t count, size_t *capacity, size_t size);
