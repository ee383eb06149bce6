#include "report/job/call_tree.h"

struct keyed_group {
    size_t first, own; // positions: of the first group with the same next frame, and its own
    struct job_group *group;
};

static const struct site *site_at(const struct job_group *group, size_t depth)
{
    return depth < group->depth ? group->sites[depth] : NULL;
}

static int compare_keyed(const void *left, const void *right)
{
    const struct keyed_group *a = left, *b = right;
    return a->first != b->first ? (a->first > b->first) - (a->first < b->first)
                                : (a->own > b->own) - (a->own < b->own);
}

/** Bring together those with the same frame at `depth`, and keep the order otherwise. */
static void partition(struct job_group **groups, size_t count, size_t depth)
{
    AUTO_ARENA struct arena arena = {0};
    struct address_map firsts = {0};
    struct keyed_group *keyed = arena_alloc(&arena, count * sizeof(*keyed));
    for (size_t i = 0; i < count; i++) {
        uint64_t key = (uintptr_t)site_at(groups[i], depth);
        const struct keyed_group *first = key ? address_map_get(&firsts, key) : NULL;
        keyed[i] = (struct keyed_group){first ? first->own : i, i, groups[i]};
        if (!first)
            address_map_put(&arena, &firsts, key, &keyed[i]);
    }
    qsort(keyed, count, sizeof(*keyed), compare_keyed);
    for (size_t i = 0; i < count; i++)
        groups[i] = keyed[i].group;
}

static bool share_site(const struct branch *branch, size_t depth)
{
    const struct site *site = site_at(branch->groups[0], depth);
    for (size_t i = 1; site && i < branch->count; i++)
        if (site_at(branch->groups[i], depth) != site)
            return false;
    return site;
}

void call_tree_build(struct arena *arena, struct job_group **groups, size_t count,
                     struct call_tree *ret)
{
    VECTOR(struct branch) pending = {0};
    if (count)
        *vector_push(arena, &pending) = (struct branch){.groups = groups, .count = count};
    while (pending.count) {
        struct branch branch = pending.items[--pending.count];
        for (branch.to = branch.from; share_site(&branch, branch.to);)
            branch.to++;
        *vector_push(arena, &ret->branches) = branch;
        if (branch.count == 1)
            continue;
        partition(branch.groups, branch.count, branch.to);
        for (size_t past = branch.count, first; past; past = first) {
            const struct site *site = site_at(branch.groups[past - 1], branch.to);
            for (first = past - 1;
                 site && first && site_at(branch.groups[first - 1], branch.to) == site;)
                first--;
            *vector_push(arena, &pending) = (struct branch){.groups = branch.groups + first,
                                                            .count = past - first,
                                                            .from = branch.to,
                                                            .level = branch.level + 1,
                                                            .parent = ret->branches.count - 1};
        }
    }
}
