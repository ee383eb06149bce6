#include "report/job/labels.h"

#include "unwinder/support/text.h"

enum { MAX_LISTED_PIDS = 6, MAX_LISTED_HOSTS = 4 };

size_t labels_ranges(const int *numbers, size_t count, struct buffer *out)
{
    size_t different = 0;
    for (size_t first = 0, last; first < count; first = last + 1) {
        for (last = first; last + 1 < count && numbers[last + 1] - numbers[last] <= 1;)
            last++;
        buffer_printf(out, "%s%d", first ? "," : "", numbers[first]);
        if (numbers[last] != numbers[first])
            buffer_printf(out, "-%d", numbers[last]);
        different += (size_t)numbers[last] - numbers[first] + 1;
    }
    return different;
}

static int compare_numbers(const void *left, const void *right)
{
    return (*(const int *)left > *(const int *)right) - (*(const int *)left < *(const int *)right);
}

size_t labels_members(struct job_group *const *groups, size_t count, struct buffer *out)
{
    AUTO_ARENA struct arena arena = {0};
    struct address_map seen = {0};
    VECTOR(int) ranks = {0}, pids = {0};
    for (size_t i = 0; i < count; i++) {
        vector_each (member, &groups[i]->members) {
            if ((*member)->rank >= 0) {
                *vector_push(&arena, &ranks) = (*member)->rank;
            } else if (!address_map_get(&seen, (uintptr_t)*member)) {
                address_map_put(&arena, &seen, (uintptr_t)*member, *member);
                *vector_push(&arena, &pids) = (*member)->pid;
            }
        }
    }
    vector_sort(&ranks, compare_numbers);
    vector_sort(&pids, compare_numbers);
    AUTO_BUFFER struct buffer list = {0};
    size_t rank_count = labels_ranges(ranks.items, ranks.count, &list);
    if (rank_count)
        buffer_printf(out, "rank%s %s%s", rank_count > 1 ? "s" : "", list.data,
                      pids.count ? " and " : "");
    if (pids.count > MAX_LISTED_PIDS)
        buffer_printf(out, "%zu processes", pids.count);
    for (size_t i = 0; pids.count <= MAX_LISTED_PIDS && i < pids.count; i++)
        buffer_printf(out, "%s%d", i ? ", " : pids.count > 1 ? "pids " : "pid ", pids.items[i]);
    return rank_count + pids.count;
}

void labels_hosts(struct job_group *const *groups, size_t count, struct buffer *out)
{
    AUTO_ARENA struct arena arena = {0};
    struct address_map seen = {0};
    for (size_t i = 0; i < count; i++) {
        vector_each (member, &groups[i]->members) {
            const char *host = (*member)->host;
            if (!host || address_map_get(&seen, address_map_text(host)))
                continue;
            if (seen.count < MAX_LISTED_HOSTS)
                buffer_printf(out, "%s%s", seen.count ? ", " : " on ", host);
            address_map_put(&arena, &seen, address_map_text(host), *member);
        }
    }
    if (seen.count > MAX_LISTED_HOSTS)
        buffer_printf(out, " and %zu more hosts", seen.count - MAX_LISTED_HOSTS);
}

void labels_site(const struct site *site, bool is_long, struct buffer *out)
{
    buffer_puts(out, site->function ? site->function : "??");
    if (site->file && site->is_source) {
        buffer_printf(out, "%s at %s", site->line_is_definition ? " defined" : "",
                      is_long ? site->file : text_basename(site->file));
        if (site->line)
            buffer_printf(out, ":%d", site->line);
    } else if (site->module && !site->is_source) {
        if (site->file && site->line && is_long)
            buffer_printf(out, " at %s:%d", text_basename(site->file), site->line);
        buffer_printf(out, " in %s", text_basename(site->module));
    }
}

/** "rank 2", "process 41" or, without Python, "process 42 (gzip)". */
static void labels_process(const struct job_process *process, struct buffer *out)
{
    if (process->rank >= 0)
        buffer_printf(out, "rank %d", process->rank);
    else
        buffer_printf(out, "process %d", process->pid);
    if (process->rank < 0 && !process->has_python && process->program)
        buffer_printf(out, " (%s)", process->program);
}

void labels_stack(const struct job_stack *stack, struct buffer *out)
{
    if (stack != stack->process->main) {
        buffer_printf(out, "thread %d ", stack->tid);
        if (stack->name)
            buffer_printf(out, "(%s) ", stack->name);
        buffer_puts(out, "of ");
    }
    labels_process(stack->process, out);
}

size_t labels_processes(struct job_process **processes, size_t count, struct buffer *out)
{
    struct job_group *group = &(struct job_group){.members = {processes, count, count}};
    return labels_members(&group, 1, out);
}
