#include "report/job/headline.h"

#include <sys/param.h>

#include "analysis/place.h"
#include "report/job/labels.h"
#include "report/sentences/phrases.h"
#include "unwinder/support/text.h"

enum { MAX_CLAUSES = 6 };

static const char collectives[] =
    "all_reduce* all_gather* all_to_all* reduce reduce_scatter* broadcast* barrier "
    "monitored_barrier gather* scatter* "
    "send* recv* init_process_group new_group synchronize MPI_* PMPI_*";
static const char decorators[] =
    "wrapper* _wrap* wrapped* inner* decorate* _call_impl __call__ <lambda>";

/** What the headline says of one group. */
struct clause {
    const struct job_group *group;
    size_t depth;      // of the user's own innermost frame, which is `sites[depth - 1]`; 0 for none
    struct site place; // that frame's line, with the library's function that it called
    bool is_collective;
};

static struct place_search search_place(const struct job_group *group)
{
    struct place_search search = {0};
    for (size_t i = group->key_depth; i--;) {
        const struct site *site = group->sites[i];
        struct frame_source written = {.function = site->function, .file = site->file};
        if (site->is_source &&
            place_search_ends_at(&search, &group->sites[i], written, site->module))
            break;
    }
    return search;
}

void headline_tell_place(const struct job_group *group, struct buffer *out)
{
    const struct site *const *site = search_place(group).found;
    // Without source, the system call says most.
    for (size_t i = group->depth; !site && i--;)
        site = group->sites[i]->function || !i ? &group->sites[i] : NULL;
    if (site) {
        buffer_puts(out, " in ");
        labels_site(*site, false, out);
    }
}

bool headline_is_in_request(const struct job_group *group)
{
    struct place_search search = search_place(group);
    const struct site *const *site = search.owner >= OWNER_PACKAGE ? search.found : NULL;
    while (site && site > group->sites)
        if (place_is_in_server((*--site)->file))
            return true;
    return false;
}

static struct clause clause_of(const struct job_group *group)
{
    struct place_search search = search_place(group);
    const struct site *const *line = search.found, *call = NULL;
    struct clause clause = {.group = group, .depth = line ? line - group->sites + 1 : 0};
    // The user's own function may have a collective's name.
    for (size_t i = clause.depth - (line && search.owner < OWNER_PACKAGE);
         i < group->key_depth && !clause.is_collective; i++) {
        const struct site *site = group->sites[i];
        clause.is_collective = site->function && text_matches_any(site->function, collectives);
        if (clause.is_collective || (!call && site->is_source && site->function &&
                                     !text_matches_any(site->function, decorators)))
            call = site;
    }
    if (line)
        clause.place = **line;
    else if (group->depth)
        clause.place = *group->sites[(group->key_depth ? group->key_depth : group->depth) - 1];
    clause.place.function = call ? call->function : clause.place.function;
    return clause;
}

static bool are_equal(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

static bool read_alike(const struct clause *a, const struct clause *b)
{
    return are_equal(a->place.function, b->place.function) && a->place.line == b->place.line &&
           are_equal(text_basename(a->place.file ? a->place.file : ""),
                     text_basename(b->place.file ? b->place.file : ""));
}

/** The first frame of `a` that `b` lacks; SIZE_MAX if their stacks are the same. */
static size_t parting_depth(const struct job_group *a, const struct job_group *b)
{
    size_t depth = 0;
    while (depth < a->key_depth && depth < b->key_depth && a->sites[depth] == b->sites[depth])
        depth++;
    return depth == a->key_depth && depth == b->key_depth ? SIZE_MAX : depth;
}

/** For a clause that reads like another: the frame at which its stack parts from the nearest. */
static void tell_parting(const struct clause *clauses, size_t count, const struct clause *own,
                         struct buffer *out)
{
    const struct job_group *group = own->group;
    size_t at = SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        size_t depth =
            read_alike(own, &clauses[i]) ? parting_depth(group, clauses[i].group) : SIZE_MAX;
        if (depth != SIZE_MAX)
            at = at == SIZE_MAX ? depth : MAX(at, depth);
    }
    if (at >= group->key_depth)
        return;
    buffer_puts(out, at + 1 < own->depth ? ", called from "
                     : at < own->depth   ? ", in "
                                         : ", inside ");
    labels_site(group->sites[at], at + 1 == own->depth, out);
    // The function that it called there names the path better than a line's number does.
    if (at + 2 < own->depth && group->sites[at + 1]->function)
        buffer_printf(out, " through %s", group->sites[at + 1]->function);
}

static bool differs(const char *own, const char *other)
{
    return own && other && strcmp(own, other) != 0;
}

static void tell_arguments(const struct clause *clauses, size_t count, const struct collective *own,
                           struct buffer *out)
{
    struct collective shown = {0};
    for (size_t i = 0; i < count; i++) {
        const struct collective *other = &clauses[i].group->collective;
        shown.group = differs(own->group, other->group) ? own->group : shown.group;
        shown.shape = differs(own->shape, other->shape) ? own->shape : shown.shape;
        shown.dtype = differs(own->dtype, other->dtype) ? own->dtype : shown.dtype;
    }
    phrases_collective(&shown, out);
}

static bool all_wait_for(const struct job_group *group, enum wait_kind kind)
{
    vector_each (member, &group->members)
        if (!job_waits_for((*member)->main, kind))
            return false;
    return true;
}

/** The workers' place, if they were read and have one in common. */
static void tell_workers(const struct job *job, const struct job_group *group, struct buffer *out)
{
    const struct job_process *first = NULL;
    vector_each (member, &group->members) {
        const struct wait_record *wait = (*member)->main->wait;
        const struct job_process *worker =
            wait->peers.count ? job_process_at(&job->by_pid, *member, wait->peers.items[0].pid)
                              : NULL;
        first = first ? first : worker;
        if (!worker || worker->main->group != first->main->group ||
            worker->is_stopped != first->is_stopped)
            return;
    }
    if (!first)
        return;
    if (group->members.count == 1)
        buffer_printf(out, ", and that worker, process %d, is", first->pid);
    else
        buffer_puts(out, ", and those workers are");
    buffer_puts(out, first->is_stopped ? " stopped by a signal" : "");
    headline_tell_place(first->main->group, out);
}

static void tell_clause(const struct job *job, const struct clause *clauses, size_t count,
                        const struct clause *clause, struct buffer *out)
{
    const struct job_group *group = clause->group;
    bool is_plural = labels_processes(group->members.items, group->members.count, out) > 1,
         waits_for_worker = !group->is_stopped && all_wait_for(group, WAIT_WORKER);
    if (group->is_stopped)
        buffer_printf(out, " %s stopped by a signal", is_plural ? "are" : "is");
    else if (waits_for_worker)
        buffer_puts(out,
                    is_plural ? " wait for DataLoader workers" : " waits for a DataLoader worker");
    else if (!group->depth)
        buffer_puts(out, is_plural ? " have no frames" : " has no frames");
    else if (clause->is_collective || group->waits_for_gpu)
        buffer_printf(out, " %s%s", is_plural ? "wait" : "waits",
                      group->waits_for_gpu ? " for the GPU" : "");
    else if (all_wait_for(group, WAIT_COLLECTIVE))
        buffer_printf(out, " %s for the other ranks", is_plural ? "wait" : "waits");
    else
        buffer_puts(out, is_plural ? " are" : " is");
    if (waits_for_worker || !clause->place.function) {
        headline_tell_place(group, out);
    } else {
        buffer_puts(out, " in ");
        labels_site(&clause->place, false, out);
    }
    tell_arguments(clauses, count, &group->collective, out);
    tell_parting(clauses, count, clause, out);
    if (waits_for_worker)
        tell_workers(job, group, out);
}

static bool is_in_headline(const struct job_group *group, bool only_ranks)
{
    return group->is_main && (group->members.items[0]->rank >= 0) == only_ranks;
}

void headline_tell(const struct job *job, struct buffer *out)
{
    bool only_ranks = job_has_ranks(job);
    size_t total = 0, index = 0, count = 0;
    struct clause clauses[MAX_CLAUSES];
    vector_each (group, &job->groups)
        total += is_in_headline(*group, only_ranks);
    // Of many, the largest groups and the smallest say most.
    vector_each (group, &job->groups)
        if (is_in_headline(*group, only_ranks) &&
            (index++ < MAX_CLAUSES / 2 || total - index < MAX_CLAUSES / 2))
            clauses[count++] = clause_of(*group);
    for (size_t i = 0; i < count; i++) {
        buffer_puts(out, i ? "; " : "");
        tell_clause(job, clauses, count, &clauses[i], out);
    }
    if (total > count)
        buffer_printf(out, "; %zu more groups are elsewhere", total - count);
}
