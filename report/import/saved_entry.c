#include "report/import/saved_entry.h"

#include "analysis/place.h"
#include "report/job/job_progress.h"
#include "unwinder/support/text.h"

enum { MAX_WARNINGS = 20 };

static const struct wait_record *keep_wait(struct arena *arena, const struct wait_record *wait)
{
    if (!wait->kind)
        return NULL;
    struct wait_record *kept = arena_alloc(arena, sizeof(*kept));
    *kept = (struct wait_record){.kind = wait->kind,
                                 .type = arena_strdup(arena, wait->type),
                                 .summary = arena_strdup(arena, wait->summary),
                                 .holder_tid = wait->holder_tid,
                                 .peers_are_complete = wait->peers_are_complete,
                                 .needs_all = wait->needs_all,
                                 .has_alarm = wait->has_alarm,
                                 .has_timeout = wait->has_timeout};
    vector_each (peer, &wait->peers)
        *vector_push(arena, &kept->peers) = *peer;
    const struct collective *call = wait->collective;
    if (call)
        kept->collective =
            arena_copy(arena,
                       &(struct collective){.call = arena_strdup(arena, call->call),
                                            .group = arena_strdup(arena, call->group),
                                            .shape = arena_strdup(arena, call->shape),
                                            .dtype = arena_strdup(arena, call->dtype),
                                            .ranks = arena_strdup(arena, call->ranks)},
                       sizeof(*call));
    return kept;
}

static struct job_thread thread_of(struct job *job, struct arena *arena, const struct stack *stack)
{
    struct job_thread thread = {.stack = {.tid = stack->tid ? stack->tid : -1,
                                          .name = arena_strdup(&job->arena, stack->name),
                                          .is_idle = stack->idleness,
                                          .quiescence = stack->quiescence,
                                          .wait = keep_wait(&job->arena, &stack->wait)},
                                .holder = stack->wait.holder ? stack->wait.holder->tid : 0};
    thread.sites = arena_alloc(arena, stack->frames.count * sizeof(const struct site *));
    for (size_t i = stack->frames.count; i--;)
        if (view_shows(&job->view, &stack->frames.items[i]))
            thread.sites[thread.depth++] = job_site(job, &stack->frames.items[i]);
    return thread;
}

static void add_calls(struct job *job, const struct snapshot *snapshot, struct job_process *process)
{
    vector_each (call, &snapshot->collectives) {
        const struct frame *place = place_of_user(call->stack, NULL);
        if (call->backend && call->group && call->call && call->sequence &&
            !call->is_point_to_point)
            *vector_push(&job->arena, &process->calls) =
                (struct job_call){arena_strdup(&job->arena, call->backend),
                                  arena_strdup(&job->arena, call->group),
                                  arena_strdup(&job->arena, call->call),
                                  place ? job_site(job, place) : NULL,
                                  (int)call->sequence,
                                  call->is_done};
    }
}

static const char *text_in(struct job *job, const json_t *object, const char *key)
{
    return arena_strdup(&job->arena, json_string_value(json_object_get(object, key)));
}

static void add_notes(struct job *job, const json_t *list, struct job_notes *ret)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *finding = json_array_get(list, i);
        struct job_note note = {
            text_in(job, finding, "summary"),
            (int)json_integer_value(json_array_get(json_object_get(finding, "tids"), 0)),
            json_is_true(json_object_get(finding, "idle"))};
        if (note.text)
            *vector_push(&job->arena, ret) = note;
    }
}

static void add_sentences(struct job *job, const struct saved_process *saved,
                          struct job_process *process)
{
    const json_t *fault = json_object_get(saved->json, "fault");
    const char *signal = json_string_value(json_object_get(fault, "signal"));
    AUTO_BUFFER struct buffer text = {0};
    if (signal)
        buffer_printf(&text, "%s.", signal);
    vector_each (sentence, &saved->sentences.crash)
        buffer_printf(&text, "%s%s", text.size ? " " : "", *sentence);
    if (text.size || fault)
        *vector_push(&job->arena, &process->notes) = arena_strdup(&job->arena, buffer_text(&text));
    vector_each (sentence, &saved->sentences.deadlocks)
        *vector_push(&job->arena, &process->notes) = arena_strdup(&job->arena, *sentence);
    add_notes(job, json_object_get(saved->json, "causes"), &process->causes);
    add_notes(job, json_object_get(saved->json, "waits"), &process->waits);
    vector_each (warning, &saved->snapshot.warnings)
        if (process->warnings.count < MAX_WARNINGS)
            *vector_push(&job->arena, &process->warnings) = arena_strdup(&job->arena, *warning);
}

struct job_entry *saved_entry_make(struct job *job, struct arena *arena,
                                   const struct saved_process *saved)
{
    const struct snapshot *snapshot = &saved->snapshot;
    struct job_entry *entry = arena_alloc(arena, sizeof(*entry));
    entry->process = (struct job_process){
        .pid = snapshot->pid,
        .parent = snapshot->parent,
        .world_size = (int)snapshot->rank.world_size,
        .rank = (int)snapshot->rank.number,
        .host = text_in(job, saved->json, "host"),
        .program = snapshot->command.count
                       ? arena_strdup(&job->arena, text_basename(snapshot->command.items[0]))
                       : NULL,
        .is_stopped = snapshot->is_stopped,
        .has_python = snapshot->python_version,
        .has_frameworks_rank = snapshot->rank.source && rank_is_frameworks(snapshot->rank.source),
        .source = job->source,
        .crashed_tid = snapshot->signal.tid,
        .crash_time = snapshot->signal.time};
    job_progress_read(job, json_object_get(saved->json, "progress"), &entry->process);
    add_sentences(job, saved, &entry->process);
    add_calls(job, snapshot, &entry->process);
    vector_each (stack, &snapshot->stacks)
        if ((*stack)->kind != STACK_TASK)
            *vector_push(arena, &entry->threads) = thread_of(job, arena, *stack);
    return entry;
}
