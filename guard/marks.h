/** Blocks that get no pages lie in their own allocator's heap, with a canary after them. */
#pragma once

#include "guard/blocks.h"

enum { MAX_MARKED_SIZE = UINT16_MAX };

static inline bool marks_fit(size_t size)
{
    return size - 1 < MAX_MARKED_SIZE;
}

/** What to ask the allocator for. Two blocks then never start within one mark's span. */
static inline size_t marks_padded(size_t size)
{
    return !marks_fit(size) ? size : size < MARK_SPAN / 2 ? MARK_SPAN / 2 + 1 : size + 1;
}

/** `pointer` has marks_padded() bytes, or is NULL. It is returned. */
static inline void *marks_put(void *pointer, size_t size, struct guard_frame origin)
{
    struct leaf *leaf = pointer && marks_fit(size) ? address_table_need((uintptr_t)pointer) : NULL;
    if (leaf) {
        *address_table_mark(leaf, (uintptr_t)pointer) =
            (struct mark){origin.code, size, origin.offset};
        ((uint8_t *)pointer)[size] = CANARY;
    }
    state_count(leaf ? GUARD_MARKED_BLOCKS : GUARD_BARE_BLOCKS);
    return pointer;
}

/** Remove the block's mark, and check its canary. `leaf` may be NULL. */
static inline struct mark marks_take(struct leaf *leaf, const void *pointer, bool is_object)
{
    struct mark *place = leaf ? address_table_mark(leaf, (uintptr_t)pointer) : NULL;
    if (!place || !place->size)
        return (struct mark){0};
    struct mark mark = *place;
    place->size = 0;
    if (((const uint8_t *)pointer)[mark.size] != CANARY)
        state_report(&(struct guard_finding){.kind = GUARD_DEAD_CANARY,
                                             .is_object = is_object,
                                             .start = (uintptr_t)pointer,
                                             .size = mark.size,
                                             .allocated_by = {mark.code, mark.offset},
                                             .offset = mark.size});
    return mark;
}

static inline struct guard_frame marks_origin(struct mark mark)
{
    return (struct guard_frame){mark.code, mark.offset};
}
