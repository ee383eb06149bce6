/** Blocks that end at a guard page. There is not room for all, so each site gets a share. */
#pragma once

#include "guard/address_table.h"
#include "guard/slots.h"
#include "guard/traces.h"

enum { CANARY = 0xfd, MALLOC_ALIGNMENT = 16, BUFFER_ALIGNMENT = 8 };

struct request {
    const struct caller *caller;
    size_t size, alignment;
    bool is_zeroed;
    bool is_object;             // it may be a Python object, whose alignment cannot be given up
    const struct block *before; // the one that is being reallocated; may be NULL
};

/** The size that `--guard=` names; 0 if it names none. */
extern __attribute__((visibility("hidden"))) size_t blocks_chosen_size;

bool blocks_start(void);
/** NULL if the block is to have no pages. `*origin` becomes the innermost Python frame. */
void *blocks_allocate(const struct request *request, struct guard_frame *origin);
/** The block must be live and start at `pointer`, or this reports it. */
void blocks_expect_live(const struct block *block, const void *pointer);
void blocks_free(struct block *block, void *pointer, const struct caller *caller);
/** Make room after a failed allocation. Returns whether there was any to make. */
bool blocks_release_spare(void);
void blocks_check_at_exit(void);

/** `leaf` is that of `pointer`, and may be NULL. */
static inline struct block *blocks_find(struct leaf *leaf, const void *pointer)
{
    return leaf ? *address_table_block(leaf, (uintptr_t)pointer) : NULL;
}
