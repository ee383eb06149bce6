#include "guard/address_table.h"

#include <sys/mman.h>

struct leaf **address_table[ROOT_ENTRIES];

static bool fill(void **entry, size_t size)
{
    void *made = *entry ? NULL : state_map(size), *none = NULL;
    if (made &&
        !__atomic_compare_exchange_n(entry, &none, made, false, __ATOMIC_RELEASE, __ATOMIC_ACQUIRE))
        munmap(made, size);
    return *entry;
}

struct leaf *address_table_add(uintptr_t address)
{
    struct leaf ***branch = &address_table[(address >> 32) % ROOT_ENTRIES];
    if (fill((void **)branch, BRANCH_ENTRIES * sizeof(struct leaf *)))
        fill((void **)&(*branch)[address / LEAF_SPAN % BRANCH_ENTRIES], sizeof(struct leaf));
    return address_table_find(address);
}

struct mark *address_table_add_mark(uintptr_t address)
{
    enum { SIZE = LEAF_SPAN / MARK_SPAN * sizeof(struct mark) };
    static size_t used;
    static bool is_full;
    if (is_full || (is_full = __atomic_add_fetch(&used, SIZE, __ATOMIC_RELAXED) > state_budget()))
        return NULL;
    struct leaf *leaf = address_table_need(address);
    if (leaf)
        fill((void **)&leaf->marks, SIZE);
    return address_table_mark(leaf, address);
}
