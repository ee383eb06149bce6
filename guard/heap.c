#include "guard/heap.h"

#include <string.h>
#include <sys/param.h>

static void *call_next(const struct allocator *next, void *pointer, size_t size, bool is_zeroed)
{
    void *made;
    do
        made = pointer     ? next->reallocate(next->context, pointer, size)
               : is_zeroed ? next->allocate_zeroed(next->context, 1, size)
                           : next->allocate(next->context, size);
    while (!made && size && blocks_release_spare());
    return made;
}

void *heap_allocate(const struct allocator *next, const struct request *request,
                    enum protection best)
{
    if (best == PROTECT_NOTHING)
        return call_next(next, NULL, request->size, request->is_zeroed);
    struct guard_frame origin;
    void *made = NULL;
    if (best == PROTECT_BY_PAGES || request->size == blocks_chosen_size)
        made = blocks_allocate(request, &origin);
    else
        traces_read_frames(&origin, 1);
    return made
               ?: marks_put(call_next(next, NULL, marks_padded(request->size), request->is_zeroed),
                            request->size, origin);
}

void *heap_reallocate(const struct allocator *next, void *pointer, struct request *request,
                      enum protection best)
{
    if (!pointer)
        return heap_allocate(next, request, best);
    struct leaf *leaf = address_table_find((uintptr_t)pointer);
    struct block *block = blocks_find(leaf, pointer);
    if (block) {
        blocks_expect_live(block, pointer);
        request->before = block;
        void *moved = heap_allocate(next, request, best);
        if (moved) {
            memcpy(moved, pointer, MIN(block->record.size, request->size));
            blocks_free(block, pointer, request->caller);
        }
        return moved;
    }
    if (!marks_take(leaf, pointer, request->is_object))
        return call_next(next, pointer, request->size, false);
    struct guard_frame origin;
    traces_read_frames(&origin, 1);
    return marks_put(call_next(next, pointer, marks_padded(request->size), false), request->size,
                     origin);
}

void heap_free(const struct allocator *next, void *pointer, const struct caller *caller)
{
    struct leaf *leaf = address_table_find((uintptr_t)pointer);
    struct block *block = blocks_find(leaf, pointer);
    if (block) {
        blocks_free(block, pointer, caller);
        return;
    }
    marks_take(leaf, pointer, false);
    next->release(next->context, pointer);
}
