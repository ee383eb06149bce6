#include "report/job/job_findings.h"

#include <ctype.h>
#include <sys/param.h>

#include "report/job/call_history.h"
#include "report/job/crashes.h"
#include "report/job/headline.h"
#include "report/job/job_progress.h"
#include "report/job/labels.h"
#include "report/job/variants.h"

enum { MAX_NOTES = 20, MAX_WAITS = 12, MAX_CAUSES = 4 };

/** Sentences that differ only in their ids. The first stands for them all. */
struct alike {
    const char *text;
    VECTOR(struct job_process *) processes;
    bool is_chain, leads;
};

struct teller {
    struct job *job;
    bool has_own_reports;
    struct job_findings *findings;
    size_t notes, ranks, crashed;
    VECTOR(struct alike *) waits;
    struct address_map waits_by_key;
};

static void add_line(struct teller *teller, struct strings *lines, const char *text)
{
    if (text && *text)
        *vector_push(&teller->job->arena, lines) = arena_strdup(&teller->job->arena, text);
}

static void add_note(struct teller *teller, const char *text)
{
    if (teller->notes++ < MAX_NOTES)
        add_line(teller, &teller->findings->lead, text);
}

/** A key for the text less its ids and addresses. The digits of lines and of names count. */
static uint64_t key_without_ids(const char *text)
{
    AUTO_BUFFER struct buffer kept = {0};
    while (*text) {
        bool starts_id = isdigit((unsigned char)*text) && kept.size && text[-1] == ' ';
        buffer_putc(&kept, starts_id ? '0' : *text++);
        while (starts_id && isalnum((unsigned char)*text))
            text++;
    }
    return address_map_text(buffer_text(&kept));
}

static void add_wait(struct teller *teller, struct job_process *process, struct alike wait)
{
    struct arena *arena = &teller->job->arena;
    uint64_t key = key_without_ids(wait.text);
    struct alike *first = address_map_get(&teller->waits_by_key, key);
    // Two sentences of one process are about different things.
    for (int i = 0; i < MAX_WAITS && first && vector_end(&first->processes)[-1] == process; i++)
        first = address_map_get(&teller->waits_by_key, key = address_map_mix(key, 1));
    if (!first) {
        first = *vector_push(arena, &teller->waits) = arena_copy(arena, &wait, sizeof(wait));
        address_map_put(arena, &teller->waits_by_key, key, first);
    }
    *vector_push(arena, &first->processes) = process;
}

static const char *tell_alike(struct arena *arena, const struct alike *alike)
{
    AUTO_BUFFER struct buffer line = {0};
    if (!alike->is_chain) {
        labels_processes(alike->processes.items, 1, &line);
        buffer_puts(&line, ": ");
    }
    buffer_puts(&line, alike->text);
    if (alike->processes.count > 1) {
        buffer_puts(&line, " Likewise ");
        labels_processes(alike->processes.items + 1, alike->processes.count - 1, &line);
        buffer_putc(&line, '.');
    }
    return arena_strdup(arena, line.data);
}

static void tell_headline(struct teller *teller)
{
    const struct job *job = teller->job;
    if (teller->has_own_reports && teller->ranks < 2)
        return;
    AUTO_BUFFER struct buffer line = {0};
    // What a main thread was doing has no bearing on a crash.
    if (teller->crashed < job->processes.count)
        headline_tell(job, &line);
    teller->findings->headline = line.size ? arena_strdup(&teller->job->arena, line.data) : NULL;
    add_line(teller, &teller->findings->lead, line.data);
    if (!job->missing_ranks.count)
        return;
    buffer_truncate(&line, 0);
    buffer_printf(&line, "%s: rank%s ", teller->has_own_reports ? "Not read" : "Missing",
                  job->missing_ranks.count > 1 ? "s" : "");
    labels_ranges(job->missing_ranks.items, job->missing_ranks.count, &line);
    if (job->world_size)
        buffer_printf(&line, " of %d", job->world_size);
    add_line(teller, &teller->findings->lead, line.data);
}

static void tell_failure(struct teller *teller, const struct job_failure *failure)
{
    AUTO_BUFFER struct buffer line = {0};
    buffer_puts(&line, "Not read");
    if (failure->rank >= 0)
        buffer_printf(&line, ", rank %d", failure->rank);
    buffer_printf(&line, "%s%s: %s", failure->host ? ", on " : "",
                  failure->host ? failure->host : "", failure->message);
    if (!teller->has_own_reports)
        add_note(teller, line.data);
    else if (failure->is_followed && teller->findings->rest.count < MAX_NOTES)
        add_line(teller, &teller->findings->rest, line.data);
}

static bool is_told_apart(const struct teller *teller, const struct job_process *process)
{
    return teller->has_own_reports && !process->is_followed;
}

static void tell_notes(struct teller *teller, struct job_process *process)
{
    vector_each (note, &process->notes) {
        if (note == process->notes.items && process->crash && !teller->has_own_reports)
            continue;
        AUTO_BUFFER struct buffer line = {0};
        labels_processes(&process, 1, &line);
        buffer_printf(&line, ": %s", *note);
        add_note(teller, line.data);
    }
}

static void add_cause(struct teller *teller, const char *text)
{
    add_line(teller, &teller->findings->causes, text);
    add_line(teller, &teller->findings->lead, text);
}

/** Those that differ only in their ids are told once. */
static void tell_causes(struct teller *teller)
{
    struct teller causes = {.job = teller->job};
    vector_each (process, &teller->job->processes)
        vector_each (cause, &(*process)->causes)
            if (!is_told_apart(teller, *process) || teller->ranks > 1)
                add_wait(&causes, *process, (struct alike){.text = cause->text});
    for (size_t i = 0; i < causes.waits.count && i < MAX_CAUSES; i++)
        add_cause(teller, tell_alike(&teller->job->arena, causes.waits.items[i]));
}

static void mark_told(const struct chain *chain)
{
    vector_each (stack, &chain->stacks)
        (*stack)->is_told = true;
}

static void tell_cycles(struct teller *teller, const struct wait_graph *graph, bool are_deadlocks)
{
    struct arena *arena = &teller->job->arena;
    vector_each (cycle, &graph->cycles) {
        if ((*cycle)->is_deadlock != are_deadlocks || !job_graph_crosses(*cycle))
            continue;
        struct chain chain = chains_of_cycle(arena, *cycle);
        mark_told(&chain);
        if (are_deadlocks) {
            *vector_push(arena, &teller->findings->deadlocks) = chain;
            add_note(teller, chain.text);
        } else {
            *vector_push(arena, &teller->findings->chains) = chain;
            add_wait(teller, chain.stacks.items[0]->process,
                     (struct alike){.text = chain.text, .is_chain = true, .leads = true});
        }
    }
}

/** A launcher waits for its ranks, and the headline has those. */
static bool passes_launcher(const struct teller *teller, const struct chain *chain)
{
    if (!teller->findings->headline || chain->stacks.items[0]->process->rank >= 0)
        return false;
    vector_each (stack, &chain->stacks)
        if ((*stack)->process->is_parent_of_rank)
            return true;
    return false;
}

/** Each root is told once, with the first chain that comes to it. */
static void tell_chain(struct teller *teller, struct job_stack *first)
{
    bool is_main = first == first->process->main;
    // Helper threads poll their queues all the time.
    if (!first->node || !first->wait || first->is_told || first->node->cycle ||
        (!is_main && (!first->wait->peers.count || first->wait->has_timeout)))
        return;
    struct chain chain = chains_from(&teller->job->arena, first);
    if (!chain.text || chain.stacks.items[chain.stacks.count - 1]->is_told ||
        passes_launcher(teller, &chain))
        return;
    mark_told(&chain);
    *vector_push(&teller->job->arena, &teller->findings->chains) = chain;
    // A main thread that waits for a pool's result shows no chain of its own.
    const struct job_stack *root = chain.stacks.items[chain.stacks.count - 1];
    bool leads = !first->process->notes.count &&
                 (is_main || (job_waits_for(first->process->main, WAIT_SIGNAL) && !root->wait));
    // After a process's own report, its part of the chain would be a repeat.
    const char *text = !leads && is_told_apart(teller, first->process) ? chain.onward : chain.text;
    add_wait(teller, first->process,
             (struct alike){.text = text, .is_chain = true, .leads = leads});
}

/** The headline has a main thread's collective call, and whether its process is stopped. */
static void tell_own_waits(struct teller *teller, struct job_process *process)
{
    AUTO_ARENA struct arena arena = {0};
    struct address_map told = {0};
    vector_each (stack, &process->stacks)
        if (stack->is_told || (stack == process->main && job_waits_for(stack, WAIT_COLLECTIVE)))
            address_map_put(&arena, &told, stack->tid, stack);
    vector_each (note, &process->waits)
        if (!address_map_get(&told, note->tid) &&
            (!note->is_idle || !note->tid || note->tid == process->main->tid))
            add_wait(teller, process, (struct alike){.text = note->text});
}

/** Of a worker whose parent was asked for, or has been read too. */
static void tell_requests(struct teller *teller, struct job_process *process)
{
    if (is_told_apart(teller, process) ||
        !job_process_at(&teller->job->by_pid, process, process->parent))
        return;
    vector_each (stack, &process->stacks) {
        if (stack->is_idle || stack->is_told || !headline_is_in_request(stack->group))
            continue;
        AUTO_BUFFER struct buffer line = {0};
        buffer_puts(&line, "Busy worker: ");
        chains_tell_stack(stack, &line);
        stack->is_told = true;
        add_wait(teller, process,
                 (struct alike){.text = arena_printf(&teller->job->arena, "%s.", line.data),
                                .is_chain = true,
                                .leads = true});
    }
}

static void put_waits(struct teller *teller)
{
    struct job_findings *findings = teller->findings;
    for (size_t i = 0; i < teller->waits.count && i < MAX_WAITS; i++) {
        const struct alike *wait = teller->waits.items[i];
        add_line(teller, wait->leads ? &findings->lead : &findings->rest,
                 tell_alike(&teller->job->arena, wait));
    }
    size_t untold = teller->notes - MIN(teller->notes, MAX_NOTES) + teller->waits.count -
                    MIN(teller->waits.count, MAX_WAITS);
    if (untold)
        add_line(teller, &findings->rest,
                 arena_printf(&teller->job->arena,
                              "... and %zu more such findings; --json has them all", untold));
}

void job_findings_make(struct job *job, bool has_own_reports, struct job_findings *ret)
{
    struct teller teller = {.job = job, .has_own_reports = has_own_reports, .findings = ret};
    *ret = (struct job_findings){0};
    job_find_ranks(job);
    variants_split(job);
    job_sort(job);
    struct wait_graph graph =
        job_graph_make(&job->arena, job->processes.items, job->processes.count, &job->by_pid);

    vector_each (process, &job->processes) {
        teller.ranks += (*process)->rank >= 0;
        teller.crashed += (*process)->crash != NULL;
    }
    ret->crash = !has_own_reports || teller.ranks > 1 ? crashes_sort(job) : NULL;
    add_line(&teller, &ret->lead, has_own_reports ? ret->crash : NULL);
    struct call_history history = call_history_compare(job);
    tell_causes(&teller);
    job_progress_tell(job, &ret->progress);
    vector_each (line, &ret->progress)
        add_line(&teller, &ret->lead, *line);
    tell_headline(&teller);
    ret->finding = ret->crash          ? ret->crash
                   : ret->causes.count ? ret->causes.items[0]
                                       : ret->headline;
    add_cause(&teller, history.mismatch);
    tell_cycles(&teller, &graph, true);
    add_line(&teller, &ret->lead, chains_of_calls(&job->arena, &graph));
    vector_each (failure, &job->failures)
        tell_failure(&teller, failure);
    vector_each (process, &job->processes)
        if (!is_told_apart(&teller, *process))
            tell_notes(&teller, *process);
    vector_each (process, &job->processes)
        tell_requests(&teller, *process);
    tell_cycles(&teller, &graph, false);
    vector_each (process, &job->processes)
        if (!(*process)->is_followed || (*process)->rank >= 0)
            tell_chain(&teller, (*process)->main);
    vector_each (process, &job->processes)
        for (size_t i = 0; !(*process)->is_followed && i < (*process)->stacks.count; i++)
            tell_chain(&teller, &(*process)->stacks.items[i]);
    vector_each (process, &job->processes) {
        const char *standstill = job_progress_standstill(*process);
        if (!has_own_reports || ((*process)->is_followed && (*process)->rank >= 0))
            tell_own_waits(&teller, *process);
        else if ((*process)->is_followed && standstill)
            add_wait(&teller, *process, (struct alike){.text = standstill, .leads = true});
    }
    put_waits(&teller);
    add_line(&teller, &ret->lead, history.lag);
}
