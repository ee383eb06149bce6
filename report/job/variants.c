#include "report/job/variants.h"

enum { MAX_VARIANTS = 4 };

/** Which of a collective call's arguments tell processes apart. */
enum { BY_GROUP = 1, BY_SHAPE = 2, BY_DTYPE = 4 };

/** 0 if the process is in no call whose arguments are known. */
static uint64_t variant_of(const struct job_process *process, int arguments)
{
    const struct collective *call = process->main->wait ? process->main->wait->collective : NULL;
    if (!call)
        return 0;
    uint64_t key = address_map_mix(1, address_map_text(arguments & BY_GROUP ? call->group : NULL));
    key = address_map_mix(key, address_map_text(arguments & BY_SHAPE ? call->shape : NULL));
    return address_map_mix(key, address_map_text(arguments & BY_DTYPE ? call->dtype : NULL));
}

/** A job may have hundreds of process groups at one line, and those must not hide an odd shape. */
static int telling_arguments(const struct job_group *group)
{
    static const int choices[] = {BY_GROUP | BY_SHAPE | BY_DTYPE, BY_SHAPE | BY_DTYPE,
                                  BY_GROUP | BY_DTYPE, BY_DTYPE};
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        struct arena arena = {0};
        struct address_map seen = {0};
        vector_each (member, &group->members)
            if (variant_of(*member, choices[i]))
                address_map_put(&arena, &seen, variant_of(*member, choices[i]), *member);
        arena_deinit(&arena);
        if (seen.count <= MAX_VARIANTS)
            return seen.count > 1 ? choices[i] : 0;
    }
    return 0;
}

static void keep_if_same(const char **shared, const char *text)
{
    if (*shared && (!text || strcmp(*shared, text) != 0))
        *shared = NULL;
}

static void find_shared_arguments(struct job_group *group)
{
    bool is_first = true;
    vector_each (member, &group->members) {
        if (!variant_of(*member, 0))
            continue;
        const struct collective *call = (*member)->main->wait->collective;
        if (is_first)
            group->collective = *call;
        is_first = false;
        keep_if_same(&group->collective.group, call->group);
        keep_if_same(&group->collective.shape, call->shape);
        keep_if_same(&group->collective.dtype, call->dtype);
    }
}

static void split_group(struct job *job, struct job_group *group)
{
    const struct job_group whole = *group;
    int arguments = telling_arguments(group);
    size_t first_new = job->groups.count;
    struct address_map parts = {0};
    vector_each (entry, &whole.members) {
        struct job_process *member = *entry;
        uint64_t key =
            address_map_mix(arguments ? variant_of(member, arguments) : 0, 1 + member->is_stopped);
        struct job_group *part = address_map_get(&parts, key);
        if (!part) {
            part = parts.count ? arena_copy(&job->arena, &whole, sizeof(whole)) : group;
            part->members = (__typeof__(part->members)){0};
            part->is_stopped = member->is_stopped;
            if (parts.count)
                *vector_push(&job->arena, &job->groups) = part;
            address_map_put(&job->arena, &parts, key, part);
        }
        *vector_push(&job->arena, &part->members) = member;
    }
    find_shared_arguments(group);
    for (size_t i = first_new; i < job->groups.count; i++)
        find_shared_arguments(job->groups.items[i]);
}

void variants_split(struct job *job)
{
    for (size_t i = 0, count = job->groups.count; i < count; i++)
        if (job->groups.items[i]->is_main)
            split_group(job, job->groups.items[i]);
}
