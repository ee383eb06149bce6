#include "report/job/job.h"

#include <string.h>
#include <sys/param.h>

#include "analysis/place.h"
#include "report/view.h"
#include "unwinder/support/text.h"

enum { MAX_WORLD_SIZE = 1 << 22, MAX_ANCESTORS = 8 };

static const struct site *intern(struct job *job, struct site site)
{
    site.call_key = address_map_mix(
        address_map_text(site.function),
        address_map_text(site.module && !site.is_source ? text_basename(site.module) : NULL));
    uint64_t key = address_map_mix(site.call_key, address_map_text(site.file),
                                   address_map_text(site.kind), site.line * 2L + site.inlined);
    struct site *known = address_map_get(&job->sites, key);
    if (known)
        return known;
    site.kind = arena_strdup(&job->arena, site.kind);
    site.function = arena_strdup(&job->arena, site.function);
    site.file = arena_strdup(&job->arena, site.file);
    site.module = arena_strdup(&job->arena, site.module);
    known = arena_copy(&job->arena, &site, sizeof(site));
    address_map_put(&job->arena, &job->sites, key, known);
    return known;
}

const struct site *job_site(struct job *job, const struct frame *frame)
{
    const struct site *site = address_map_get(&job->sites_by_code, frame->code);
    if (site)
        return site;
    // Code that was made from another language is known by its place in that.
    struct frame_source written = frame_as_written(frame);
    site = intern(
        job, (struct site){.kind = frame->origin ? written.language : view_kind_names[frame->kind],
                           .function = written.function,
                           .file = written.file,
                           .module = frame->module,
                           .line = written.line,
                           .is_source = frame_is_high_level(frame),
                           .inlined = frame->inlined && !frame->origin,
                           .line_is_definition = frame->line_is_definition && !frame->origin});
    address_map_put(&job->arena, &job->sites_by_code, frame->code, (void *)site);
    return site;
}

static const char *module_of(const struct site *site)
{
    return site->module ? text_basename(site->module) : "";
}

/**
 * A stack is known by its source frames and by the native call that the last of them made. Without
 * any, it is known by the frames of its program and by the call that left that.
 */
static uint64_t key_of(const struct site *const *sites, size_t count, size_t *depth)
{
    uint64_t key = 0;
    *depth = 0;
    for (size_t i = 0; i < count; i++) {
        if (sites[i]->is_source) {
            key = address_map_mix(key, (uintptr_t)sites[i]);
            *depth = i + 1;
        }
    }
    bool is_under_source = *depth;
    const struct site *caller = NULL;
    for (size_t i = *depth; i < count; i++) {
        if (sites[i]->inlined || place_is_common_code(sites[i]->module, sites[i]->function))
            continue;
        key = address_map_mix(key, caller ? caller->line : 0, sites[i]->call_key);
        *depth = i + 1;
        if (is_under_source || (caller && strcmp(module_of(caller), module_of(sites[i])) != 0))
            break;
        caller = sites[i];
    }
    return key;
}

static bool is_named(const struct job_thread *thread, const char *name)
{
    return thread->stack.name && strcmp(thread->stack.name, name) == 0;
}

static bool has_source(const struct site *const *sites, size_t count)
{
    while (count && !sites[count - 1]->is_source)
        count--;
    return count;
}

static void add_stack(struct job *job, struct job_process *process, const struct job_thread *thread,
                      bool is_main)
{
    const struct site **sites = thread->sites;
    size_t count = thread->depth, key_depth;
    uint64_t key = address_map_mix(key_of(sites, count, &key_depth), is_main);
    struct job_group *group = address_map_get(&job->groups_by_key, key);
    if (!group) {
        group = arena_alloc(&job->arena, sizeof(*group));
        *group = (struct job_group){
            .sites = arena_copy(&job->arena, sites, count * sizeof(const struct site *)),
            .depth = count,
            .key_depth = key_depth,
            .is_main = is_main,
            .thread_name = thread->stack.name,
            .has_python = has_source(sites, key_depth),
            .order = job->groups.count};
        *vector_push(&job->arena, &job->groups) = group;
        address_map_put(&job->arena, &job->groups_by_key, key, group);
    }
    size_t shared = 0;
    while (group->key_depth + shared < group->depth && key_depth + shared < count &&
           group->sites[group->key_depth + shared]->call_key == sites[key_depth + shared]->call_key)
        shared++;
    group->differs_further_in |=
        group->key_depth + shared < group->depth || key_depth + shared < count;
    group->depth = group->key_depth + shared;
    *vector_push(&job->arena, &group->members) = process;
    group->waits_for_gpu |= job_waits_for(&thread->stack, WAIT_GPU);
    if (group->thread_name && !is_named(thread, group->thread_name))
        group->thread_name = NULL;

    struct job_stack *stack = vector_push(&job->arena, &process->stacks);
    *stack = thread->stack;
    stack->process = process;
    stack->group = group;
    process->main = is_main ? stack : process->main;
}

/** Fails for a process that the crash already has: `run` may save both its report and its core. */
static bool join_crash(struct job *job, struct job_process *process)
{
    // In containers many have one pid. Only the kernel's core lacks the time that tells them apart.
    uint64_t key = address_map_mix((uintptr_t)process->crash, process->pid, process->crashed_tid);
    const int64_t times[] = {process->crash_time, 0};
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        struct job_process *twin = address_map_get(
            &job->crashed, address_map_mix(key, times[i], !process->source.is_report));
        if (twin && !twin->twin && (!i || !twin->crash_time)) {
            twin->twin = process->source.name;
            twin->crash_time = MAX(twin->crash_time, process->crash_time);
            return false;
        }
    }
    for (size_t i = 0; i < COUNT_OF(times); i++)
        address_map_put(&job->arena, &job->crashed,
                        address_map_mix(key, times[i], process->source.is_report), process);
    *vector_push(&job->arena, &process->crash->members) = process;
    return true;
}

void job_add_process(struct job *job, const struct job_entry *entry)
{
    struct job_process *process = arena_copy(&job->arena, &entry->process, sizeof(*process));
    if (process->crash && !join_crash(job, process))
        return;
    *vector_push(&job->arena, &job->processes) = process;
    const struct job_thread *main = entry->threads.items;
    vector_each (thread, &entry->threads)
        if (thread->stack.tid == process->pid ||
            (is_named(thread, "MainThread") && main->stack.tid != process->pid))
            main = thread;
    vector_reserve(&job->arena, &process->stacks, MAX(entry->threads.count, 1));
    if (!entry->threads.count)
        add_stack(job, process, &(struct job_thread){.stack.tid = -1}, true);
    vector_each (thread, &entry->threads)
        add_stack(job, process, thread, thread == main);
    AUTO_ARENA struct arena arena = {0};
    struct address_map by_tid = {0};
    vector_each (stack, &process->stacks)
        address_map_put(&arena, &by_tid, stack->tid, stack);
    for (size_t i = 0; i < entry->threads.count; i++)
        if (entry->threads.items[i].holder)
            process->stacks.items[i].holder =
                address_map_get(&by_tid, entry->threads.items[i].holder);
}

void job_add_failure(struct job *job, struct job_failure failure)
{
    if (failure.message)
        *vector_push(&job->arena, &job->failures) = failure;
}

/** The nearest that has a rank, as a launcher between the two has none; or NULL. */
static struct job_process *ranked_ancestor(const struct job *job, struct job_process *process)
{
    for (int depth = 0; depth < MAX_ANCESTORS && process->parent; depth++) {
        process = job_process_at(&job->by_pid, process, process->parent);
        if (!process || process->rank >= 0)
            return process;
    }
    return NULL;
}

/** Such a worker may have outlived its rank, or have been read without it. */
static bool is_loader_worker(const struct job_process *process)
{
    const struct job_group *group = process->main->group;
    for (size_t i = 0; i < group->key_depth; i++) {
        const struct site *site = group->sites[i];
        if (site->function && strcmp(site->function, "_worker_loop") == 0 && site->file &&
            text_ends_with(site->file, "/torch/utils/data/_utils/worker.py"))
            return true;
    }
    return false;
}

/** The shell that starts a rank, and the rank's data loaders, have its variables too. */
static void drop_inherited_ranks(struct job *job)
{
    AUTO_ARENA struct arena arena = {0};
    VECTOR(struct job_process *) dropped = {0};
    vector_each (entry, &job->processes) {
        struct job_process *child = *entry, *ancestor = ranked_ancestor(job, child);
        if (child->rank >= 0 && is_loader_worker(child))
            *vector_push(&arena, &dropped) = child;
        if (!ancestor || ancestor == child || child->rank < 0)
            continue;
        if ((child->has_frameworks_rank && !ancestor->has_frameworks_rank) ||
            (!ancestor->has_python && (child->has_python || child->rank == ancestor->rank)))
            *vector_push(&arena, &dropped) = ancestor;
        else if (child->rank == ancestor->rank && child->parent == ancestor->pid)
            *vector_push(&arena, &dropped) = child;
    }
    vector_each (process, &dropped)
        (*process)->rank = -1;
}

static void find_missing_ranks(struct job *job)
{
    int highest = -1;
    vector_each (process, &job->processes) {
        highest = MAX(highest, (*process)->rank);
        if ((*process)->rank >= 0)
            job->world_size = MAX(job->world_size, (*process)->world_size);
    }
    // Without a world size, only the gaps are known.
    int count = job->world_size ? job->world_size : highest;
    if (count <= 0 || count > MAX_WORLD_SIZE)
        return;
    AUTO_FREE bool *is_present = memory_zeroed(count);
    vector_each (process, &job->processes)
        if ((*process)->rank >= 0 && (*process)->rank < count)
            is_present[(*process)->rank] = true;
    for (int rank = 0; rank < count; rank++)
        if (!is_present[rank])
            *vector_push(&job->arena, &job->missing_ranks) = rank;
}

static int compare_members(const void *left, const void *right)
{
    const struct job_process *a = *(struct job_process *const *)left,
                             *b = *(struct job_process *const *)right;
    if (a->rank != b->rank)
        return (unsigned)a->rank < (unsigned)b->rank ? -1 : 1;
    return (a->pid > b->pid) - (a->pid < b->pid);
}

static int compare_groups(const void *left, const void *right)
{
    const struct job_group *a = *(struct job_group *const *)left,
                           *b = *(struct job_group *const *)right;
    if (a->members.count != b->members.count)
        return a->members.count > b->members.count ? -1 : 1;
    int order = compare_members(a->members.items, b->members.items);
    return order ? order : (a->order > b->order) - (a->order < b->order);
}

void job_find_ranks(struct job *job)
{
    vector_each (process, &job->processes)
        address_map_put(&job->arena, &job->by_pid,
                        address_map_mix((*process)->pid, address_map_text((*process)->host)),
                        *process);
    drop_inherited_ranks(job);
    find_missing_ranks(job);
    vector_each (process, &job->processes) {
        struct job_process *parent = job_process_at(&job->by_pid, *process, (*process)->parent);
        if (parent && (*process)->rank >= 0)
            parent->is_parent_of_rank = true;
    }
}

void job_sort(struct job *job)
{
    vector_each (group, &job->groups)
        vector_sort(&(*group)->members, compare_members);
    vector_sort(&job->groups, compare_groups);
}

bool job_has_ranks(const struct job *job)
{
    vector_each (process, &job->processes)
        if ((*process)->rank >= 0)
            return true;
    return false;
}
