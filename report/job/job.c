#include "report/job/job.h"

#include <string.h>
#include <sys/param.h>

#include "unwinder/capture/rank.h"
#include "unwinder/support/text.h"

enum { MAX_WORLD_SIZE = 1 << 22, MAX_WARNINGS = 20, MAX_ANCESTORS = 8 };

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

static uint64_t mix_text(uint64_t hash, const char *text)
{
    return mix(hash, text ? address_map_hash(text, strlen(text)) : 0);
}

static const struct site *site_of(struct job *job, struct json_span frame)
{
    enum { KIND, FUNCTION, FILE_NAME, LINE, MODULE, INLINED, IS_DEFINITION, COUNT };
    static const char *const names[] = {"kind",    "function",          "file", "line", "module",
                                        "inlined", "line_is_definition"};
    struct json_span found[COUNT];
    json_members(frame, names, COUNT, found);
    uint64_t text_key = 0;
    for (size_t i = 0; i < COUNT; i++)
        text_key = mix(text_key, address_map_hash(found[i].start, found[i].end - found[i].start));
    struct site *known = address_map_get(&job->sites_by_text, text_key);
    if (known)
        return known;

    struct arena *arena = &job->arena;
    struct site site = {.kind = json_text(arena, found[KIND]),
                        .function = json_text(arena, found[FUNCTION]),
                        .file = json_text(arena, found[FILE_NAME]),
                        .module = json_text(arena, found[MODULE]),
                        .line = json_count(found[LINE], 0),
                        .inlined = found[INLINED].start && *found[INLINED].start == 't',
                        .line_is_definition =
                            found[IS_DEFINITION].start && *found[IS_DEFINITION].start == 't'};
    site.kind = site.kind ? site.kind : "native";
    // A later release may know more languages. Their frames must tell stacks apart too.
    site.is_source = !text_matches_any(site.kind, "native jit");
    site.call_key = mix_text(mix_text(0, site.function),
                             site.module && !site.is_source ? text_basename(site.module) : NULL);
    // The same text can be spelt in other ways.
    uint64_t key =
        mix(mix_text(mix_text(site.call_key, site.file), site.kind), site.line * 2L + site.inlined);
    known = address_map_get(&job->sites, key);
    if (!known) {
        known = arena_copy(arena, &site, sizeof(site));
        address_map_put(arena, &job->sites, key, known);
    }
    address_map_put(arena, &job->sites_by_text, text_key, known);
    return known;
}

static const char *module_of(const struct site *site)
{
    return site->module ? text_basename(site->module) : "";
}

/** Code that passes a call on, or that any loop may call for a moment. */
static bool is_common_code(const struct site *site)
{
    return site->inlined ||
           text_matches_any(
               module_of(site),
               "python* libpython* _ctypes* _cffi* libffi* libc.* libc-* libm.* libm-* "
               "libpthread* ld-* libstdc++* libgcc* [vdso]") ||
           (site->function && text_starts_with(site->function, "pybind11::"));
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
            key = mix(key, (uintptr_t)sites[i]);
            *depth = i + 1;
        }
    }
    bool has_source = *depth;
    const struct site *caller = NULL;
    for (size_t i = *depth; i < count; i++) {
        if (is_common_code(sites[i]))
            continue;
        key = mix(mix(key, caller ? caller->line : 0), sites[i]->call_key);
        *depth = i + 1;
        if (has_source || (caller && strcmp(module_of(caller), module_of(sites[i])) != 0))
            break;
        caller = sites[i];
    }
    return key;
}

static void read_sites(struct job *job, struct json_span frames)
{
    struct json_span frame;
    job->scratch.count = 0;
    for (const char *at = NULL; json_next(frames, &at, NULL, &frame);) {
        const struct site *site = site_of(job, frame);
        *vector_push(&job->arena, &job->scratch) = site;
    }
    const struct site **sites = job->scratch.items;
    for (size_t low = 0, high = job->scratch.count; low + 1 < high; low++) {
        const struct site *inner = sites[low];
        sites[low] = sites[--high];
        sites[high] = inner;
    }
}

static struct job_group *add_stack(struct job *job, struct job_process *process,
                                   struct json_span frames, bool is_main)
{
    read_sites(job, frames);
    const struct site **sites = job->scratch.items;
    size_t count = job->scratch.count, key_depth;
    uint64_t key = mix(key_of(sites, count, &key_depth), is_main);
    struct job_group *group = address_map_get(&job->groups_by_key, key);
    if (!group) {
        group = arena_alloc(&job->arena, sizeof(*group));
        *group = (struct job_group){
            .sites = arena_copy(&job->arena, sites, count * sizeof(const struct site *)),
            .depth = count,
            .key_depth = key_depth,
            .is_main = is_main,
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
    return group;
}

static void add_threads(struct job *job, struct job_process *process, struct json_span threads)
{
    enum { TID, NAME, FRAMES, WAIT, COUNT };
    static const char *const names[] = {"tid", "name", "frames", "waits_for"};
    struct arena scratch = {0};
    VECTOR(struct { struct json_span member[COUNT]; }) found = {0};
    size_t main = 0;
    struct json_span thread, kind;
    for (const char *at = NULL; json_next(threads, &at, NULL, &thread);) {
        struct json_span *member = vector_push(&scratch, &found)->member;
        json_members(thread, names, COUNT, member);
        if (json_count(member[TID], -1) == process->pid ||
            (json_equals(member[NAME], "MainThread") &&
             json_count(found.items[main].member[TID], -1) != process->pid))
            main = found.count - 1;
    }
    if (!found.count)
        add_stack(job, process, (struct json_span){0}, true);
    for (size_t i = 0; i < found.count; i++) {
        const struct json_span *member = found.items[i].member;
        struct job_group *group = add_stack(job, process, member[FRAMES], i == main);
        json_members(member[WAIT], (const char *const[]){"kind"}, 1, &kind);
        group->waits_for_gpu |= json_equals(kind, "gpu");
        if (group->members.count == 1)
            group->thread_name = json_text(&job->arena, member[NAME]);
        else if (group->thread_name && !json_equals(member[NAME], group->thread_name))
            group->thread_name = NULL;
    }
    arena_deinit(&scratch);
}

static void add_note(struct job *job, struct job_process *process, struct json_span finding)
{
    struct json_span found[2];
    json_members(finding, (const char *const[]){"summary", "signal"}, 2, found);
    const char *summary = json_text(&job->arena, found[0]),
               *signal = json_text(&job->arena, found[1]);
    if (summary || signal)
        *vector_push(&job->arena, &process->notes) =
            arena_printf(&job->arena, "%s%s%s", signal ? signal : "", signal ? ". " : "",
                         summary ? summary : "");
}

void job_add_process(struct job *job, struct json_span text)
{
    enum {
        PID,
        PARENT,
        HOST,
        RANK,
        SIZE,
        SOURCE,
        PYTHON,
        FAULT,
        DEADLOCKS,
        THREADS,
        WARNINGS,
        COUNT
    };
    static const char *const names[] = {"pid",        "ppid",        "host",    "rank",
                                        "world_size", "rank_source", "python",  "fault",
                                        "deadlocks",  "threads",     "warnings"};
    struct json_span found[COUNT], item;
    json_members(text, names, COUNT, found);
    struct job_process *process = arena_alloc(&job->arena, sizeof(*process));
    const char *source = json_text(&job->arena, found[SOURCE]);
    *process = (struct job_process){.pid = json_count(found[PID], 0),
                                    .parent = json_count(found[PARENT], 0),
                                    .world_size = json_count(found[SIZE], 0),
                                    .rank = json_count(found[RANK], -1),
                                    .host = json_text(&job->arena, found[HOST]),
                                    .has_python = found[PYTHON].start,
                                    .has_frameworks_rank = source && rank_is_frameworks(source)};
    *vector_push(&job->arena, &job->processes) = process;
    add_note(job, process, found[FAULT]);
    for (const char *at = NULL; json_next(found[DEADLOCKS], &at, NULL, &item);)
        add_note(job, process, item);
    for (const char *at = NULL;
         process->warnings.count < MAX_WARNINGS && json_next(found[WARNINGS], &at, NULL, &item);)
        if (*item.start == '"')
            *vector_push(&job->arena, &process->warnings) = json_text(&job->arena, item);
    add_threads(job, process, found[THREADS]);
}

void job_add_failure(struct job *job, struct json_span failure)
{
    struct json_span found[3];
    json_members(failure, (const char *const[]){"message", "host", "rank"}, 3, found);
    const char *message = json_text(&job->arena, found[0]);
    if (message)
        *vector_push(&job->arena, &job->failures) = (struct job_failure){
            message, json_text(&job->arena, found[1]), json_count(found[2], -1)};
}

/** The nearest that has a rank, as a launcher between the two has none; or NULL. */
static struct job_process *ranked_ancestor(const struct address_map *by_pid,
                                           struct job_process *process)
{
    for (int depth = 0; depth < MAX_ANCESTORS && process->parent; depth++) {
        process = address_map_get(by_pid, mix_text(process->parent, process->host));
        if (!process || process->rank >= 0)
            return process;
    }
    return NULL;
}

/** A rank is in the environment, and so also in the shell that starts it and in its data loaders.
 */
static void drop_inherited_ranks(struct job *job)
{
    struct arena arena = {0};
    struct address_map by_pid = {0};
    VECTOR(struct job_process *) dropped = {0};
    vector_each (process, &job->processes)
        address_map_put(&arena, &by_pid, mix_text((*process)->pid, (*process)->host), *process);
    vector_each (entry, &job->processes) {
        struct job_process *child = *entry, *ancestor = ranked_ancestor(&by_pid, child);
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
    arena_deinit(&arena);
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

void job_finish(struct job *job)
{
    drop_inherited_ranks(job);
    find_missing_ranks(job);
    vector_each (group, &job->groups)
        vector_sort(&(*group)->members, compare_members);
    vector_sort(&job->groups, compare_groups);
}
