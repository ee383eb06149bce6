/** Allocation with the guard in front of another allocator: the C library's, or Python's. */
#pragma once

#include "guard/marks.h"

/** As CPython's PyMemAllocatorEx. */
struct allocator {
    void *context;
    void *(*allocate)(void *context, size_t size);
    void *(*allocate_zeroed)(void *context, size_t count, size_t size);
    void *(*reallocate)(void *context, void *pointer, size_t size);
    void (*release)(void *context, void *pointer);
};

enum protection { PROTECT_NOTHING, PROTECT_BY_CANARY, PROTECT_BY_PAGES };

void *heap_allocate(const struct allocator *next, const struct request *request,
                    enum protection best);
void *heap_reallocate(const struct allocator *next, void *pointer, struct request *request,
                      enum protection best);
void heap_free(const struct allocator *next, void *pointer, const struct caller *caller);

/** SIZE_MAX, which no allocator grants, on overflow. */
static inline size_t heap_product(size_t count, size_t size)
{
    size_t product;
    return __builtin_mul_overflow(count, size, &product) ? SIZE_MAX : product;
}
