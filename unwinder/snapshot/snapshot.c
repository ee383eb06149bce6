#include "unwinder/snapshot/snapshot.h"

void snapshot_insert_stacks(struct snapshot *snapshot, size_t index, struct stack *const *stacks,
                            size_t count)
{
    size_t before = snapshot->stacks.count;
    for (size_t i = 0; i < count; i++)
        (void)vector_push(&snapshot->arena, &snapshot->stacks);
    struct stack **items = snapshot->stacks.items;
    for (size_t at = before + count; at-- > index;) {
        items[at] = at < index + count ? stacks[at - index] : items[at - count];
        items[at]->index = at;
    }
}

void snapshot_destroy(struct snapshot *snapshot)
{
    if (snapshot)
        arena_deinit(&snapshot->arena);
    free(snapshot);
}
