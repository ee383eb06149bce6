#include "report/json_hang.h"

#include <sys/param.h>

#include "report/json_writer.h"
#include "report/sentences/cause.h"
#include "unwinder/snapshot/task.h"

/** A sentence may be about 100,000 tasks. */
enum { MAX_LISTED_WAITERS = 1000 };

static void put_members(struct buffer *out, const struct stack *const *stacks, size_t count)
{
    bool has_tasks = false;
    json_put_open(out, "tids", '[');
    for (size_t i = 0; i < count; i++) {
        has_tasks |= stacks[i]->task != NULL;
        if (!stacks[i]->task)
            json_put_integer(out, NULL, stacks[i]->tid);
    }
    json_put_close(out, ']');
    if (!has_tasks)
        return;
    json_put_open(out, "tasks", '[');
    for (size_t i = 0; i < count; i++)
        if (stacks[i]->task)
            json_put_integer(out, NULL, (int64_t)stacks[i]->task->id);
    json_put_close(out, ']');
}

static void put_finding(struct buffer *out, const struct stack *const *stacks, size_t count,
                        const char *summary, bool is_idle)
{
    json_put_open(out, NULL, '{');
    put_members(out, stacks, count);
    json_put_string(out, "summary", summary);
    json_put_flag(out, "idle", is_idle);
    json_put_close(out, '}');
}

static void put_waits(struct buffer *out, const struct hang *hang,
                      const struct sentences *sentences)
{
    const char *const *sentence = sentences->waits.items;
    json_put_open(out, "waits", '[');
    while (sentence < sentences->waits.items + sentences->first_of_hang)
        put_finding(out, NULL, 0, *sentence++, false);
    vector_each (cycle, &hang->open_cycles)
        put_finding(out, cycle->stacks.items, cycle->stacks.count, *sentence++, false);
    vector_each (loop, &hang->busy_loops)
        put_finding(out, &loop->task, 1, *sentence++, false);
    vector_each (waiters, &hang->waiters)
        put_finding(out, waiters->stacks.items, MIN(waiters->stacks.count, MAX_LISTED_WAITERS),
                    *sentence++, waiters->are_idle);
    while (sentence < vector_end(&sentences->waits))
        put_finding(out, NULL, 0, *sentence++, false);
    json_put_close(out, ']');
}

static void put_causes(struct buffer *out, const struct causes *causes,
                       const struct sentences *sentences)
{
    json_put_open(out, "causes", '[');
    vector_each (cause, &causes->list) {
        json_put_open(out, NULL, '{');
        json_put_string(out, "kind", cause_kind_name(cause->kind));
        put_members(out, &cause->stack, 1);
        json_put_string(out, "summary", sentences->causes.items[cause - causes->list.items]);
        json_put_close(out, '}');
    }
    json_put_close(out, ']');
}

static void put_quiescence(struct buffer *out, const struct snapshot *snapshot)
{
    const struct quiescence *any = NULL;
    vector_each (stack, &snapshot->stacks)
        any = (*stack)->quiescence.since ? &(*stack)->quiescence : any;
    if (!any)
        return;
    json_put_open(out, "stillness", '{');
    json_put_integer(out, "since", any->since);
    json_put_flag(out, "settled", any->is_settled);
    for (int parked = 0; parked <= 1; parked++) {
        json_put_open(out, parked ? "parked" : "asleep", '[');
        vector_each (stack, &snapshot->stacks)
            if ((*stack)->quiescence.has_slept && (!parked || (*stack)->quiescence.is_parked))
                json_put_integer(out, NULL, (*stack)->tid);
        json_put_close(out, ']');
    }
    json_put_close(out, '}');
}

void json_hang_put(struct buffer *out, const struct snapshot *snapshot,
                   const struct findings *findings, const struct sentences *sentences)
{
    const struct hang *hang = &findings->hang;
    if (findings->causes.list.count)
        put_causes(out, &findings->causes, sentences);
    json_put_flag(out, "stopped", hang->is_stopped);
    json_put_flag(out, "launcher", snapshot->rank.is_launcher);
    if (hang->deadlocks.count) {
        json_put_open(out, "deadlocks", '[');
        vector_each (deadlock, &hang->deadlocks)
            put_finding(out, deadlock->stacks.items, deadlock->stacks.count,
                        sentences->deadlocks.items[deadlock - hang->deadlocks.items], false);
        json_put_close(out, ']');
    }
    json_put_string(out, "other_deadlocks",
                    hang->other_deadlocks ? vector_end(&sentences->deadlocks)[-1] : NULL);
    if (sentences->waits.count)
        put_waits(out, hang, sentences);
    put_quiescence(out, snapshot);
}
