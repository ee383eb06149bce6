/** What the guard knows of an address, in a few loads and with no lock. */
#pragma once

#include "guard/state.h"

/** A block that lies in the program's own heap, and has a canary after it. */
struct mark {
    // The Python frame that allocated it. There is a mark for each 32 bytes, so this is packed.
    uint32_t code_low;
    uint16_t code_high;
    uint16_t size; // 0 if no such block starts here
    int32_t offset;
};

enum { LEAF_SPAN = 1 << 20, PAGE_SPAN = 4096, MARK_SPAN = 32 };
enum { ROOT_ENTRIES = 1 << 16, BRANCH_ENTRIES = 1 << 12 };

struct leaf {
    struct mark *marks;                          // one for each span; NULL until one is needed
    struct block *blocks[LEAF_SPAN / PAGE_SPAN]; // by the page in which each starts
};

extern __attribute__((visibility("hidden"))) struct leaf **address_table[ROOT_ENTRIES];

static inline struct leaf *address_table_find(uintptr_t address)
{
    struct leaf **branch = address_table[(address >> 32) % ROOT_ENTRIES];
    return branch ? branch[address / LEAF_SPAN % BRANCH_ENTRIES] : NULL;
}

/** For an address that has no leaf. NULL if there is no room for one. */
struct leaf *address_table_add(uintptr_t address);

static inline struct leaf *address_table_need(uintptr_t address)
{
    return address_table_find(address) ?: address_table_add(address);
}

static inline struct block **address_table_block(struct leaf *leaf, uintptr_t address)
{
    return &leaf->blocks[address % LEAF_SPAN / PAGE_SPAN];
}

/** `leaf` may be NULL, and so may the result. */
static inline struct mark *address_table_mark(struct leaf *leaf, uintptr_t address)
{
    return leaf && leaf->marks ? &leaf->marks[address % LEAF_SPAN / MARK_SPAN] : NULL;
}

/** For an address that has no mark. NULL if there is no room for one. */
struct mark *address_table_add_mark(uintptr_t address);
