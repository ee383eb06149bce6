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
    uintptr_t address = (uintptr_t)pointer;
    struct mark *mark = pointer && marks_fit(size)
                            ? address_table_mark(address_table_find(address), address)
                                  ?: address_table_add_mark(address)
                            : NULL;
    if (mark) {
        *mark = (struct mark){origin.code, origin.code >> 32, size, origin.offset};
        ((uint8_t *)pointer)[size] = CANARY;
    }
    if (size)
        state_count(mark ? GUARD_MARKED_BLOCKS : GUARD_BARE_BLOCKS);
    return pointer;
}

static inline struct guard_frame marks_origin(const struct mark *mark)
{
    return (struct guard_frame){(uint64_t)mark->code_high << 32 | mark->code_low, mark->offset};
}

_Noreturn void marks_report(const struct mark *mark, const void *pointer, bool is_object);

/** Check the block's canary, and remove its mark. Returns its size, or 0. `leaf` may be NULL. */
static inline size_t marks_take(struct leaf *leaf, const void *pointer, bool is_object)
{
    struct mark *mark = address_table_mark(leaf, (uintptr_t)pointer);
    size_t size = mark ? mark->size : 0;
    if (!size)
        return 0;
    if (((const uint8_t *)pointer)[size] != CANARY)
        marks_report(mark, pointer, is_object);
    mark->size = 0;
    return size;
}
