#include "guard/address_table.h"

#include <sys/mman.h>

struct leaf **address_table[ROOT_ENTRIES];

/** Make `*entry` point to `size` new bytes, unless another thread is first. */
static bool fill(void **entry, size_t size)
{
    static size_t used;
    static bool is_full;
    if (*entry || is_full || (is_full = used + size > state_budget()))
        return *entry;
    void *made = state_map(size), *none = NULL;
    if (made &&
        !__atomic_compare_exchange_n(entry, &none, made, false, __ATOMIC_RELEASE, __ATOMIC_ACQUIRE))
        munmap(made, size);
    __atomic_fetch_add(&used, size, __ATOMIC_RELAXED);
    return *entry;
}

struct leaf *address_table_add(uintptr_t address)
{
    struct leaf ***branch = &address_table[(address >> 32) % ROOT_ENTRIES];
    if (fill((void **)branch, BRANCH_ENTRIES * sizeof(struct leaf *)))
        fill((void **)&(*branch)[address / LEAF_SPAN % BRANCH_ENTRIES], sizeof(struct leaf));
    return address_table_find(address);
}
