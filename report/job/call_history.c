#include "report/job/call_history.h"

#include <string.h>
#include <sys/param.h>

#include "report/job/labels.h"
#include "report/sentences/phrases.h"

enum { MAX_VARIANTS = 4 };

struct ranks {
    VECTOR(struct job_process *) list;
};

/** The ranks that have made one kind of call. */
struct variant {
    const struct job_call *call;
    struct ranks ranks;
    int lowest_rank;
};

/** What the ranks have done under one number, in one group. */
struct turn {
    VECTOR(struct variant) variants;
    bool is_pending;
};

static uint64_t key_of_group(const struct job_call *call)
{
    return address_map_mix(address_map_text(call->backend), address_map_text(call->group));
}

static void add_call(struct arena *arena, struct turn *turn, struct job_process *process,
                     const struct job_call *call)
{
    struct variant *own = NULL;
    vector_each (variant, &turn->variants) {
        // Calls that were coalesced share a number, and the first stands for them.
        if (vector_end(&variant->ranks.list)[-1] == process)
            return;
        own = strcmp(variant->call->call, call->call) == 0 ? variant : own;
    }
    if (!own && turn->variants.count == MAX_VARIANTS)
        return;
    if (!own)
        *(own = vector_push(arena, &turn->variants)) =
            (struct variant){.call = call, .lowest_rank = process->rank};
    own->lowest_rank = MIN(own->lowest_rank, process->rank);
    *vector_push(arena, &own->ranks.list) = process;
    turn->is_pending |= !call->is_done;
}

static void tell_call(const struct job_call *call, struct buffer *out)
{
    buffer_puts(out, call->call);
    if (call->place) {
        buffer_puts(out, " from ");
        labels_site(call->place, false, out);
    }
}

static void tell_number(const struct job_call *call, struct buffer *out)
{
    buffer_printf(out, "call %d", call->sequence);
    buffer_printf(out, strcmp(call->group, "default") == 0 ? " of the %s group" : " of group %s",
                  call->group);
}

/** The rarest is first. The order in which the ranks were read does not count. */
static int compare_variants(const void *left, const void *right)
{
    const struct variant *a = left, *b = right;
    if (a->ranks.list.count != b->ranks.list.count)
        return a->ranks.list.count < b->ranks.list.count ? -1 : 1;
    return a->lowest_rank - b->lowest_rank;
}

static const char *tell_mismatch(struct arena *arena, struct turn *turn)
{
    AUTO_BUFFER struct buffer text = {0};
    vector_sort(&turn->variants, compare_variants);
    buffer_puts(&text, "The ranks part at ");
    tell_number(turn->variants.items->call, &text);
    vector_each (variant, &turn->variants) {
        buffer_puts(&text, variant == turn->variants.items ? ": " : "; ");
        labels_processes(variant->ranks.list.items, variant->ranks.list.count, &text);
        buffer_puts(&text, " made ");
        tell_call(variant->call, &text);
    }
    return arena_printf(arena, "%s.", text.data);
}

/** NULL unless some rank of the group has stopped short of the call. */
static const char *tell_lag(struct job *job, const struct turn *turn)
{
    const struct variant *ahead = turn->variants.items;
    struct ranks behind = {0};
    vector_each (process, &job->processes) {
        const struct job_call *last = NULL;
        vector_each (call, &(*process)->calls)
            last = key_of_group(call) == key_of_group(ahead->call) ? call : last;
        if ((*process)->rank >= 0 && last && last->sequence < ahead->call->sequence)
            *vector_push(&job->arena, &behind.list) = *process;
    }
    if (!behind.list.count)
        return NULL;
    AUTO_BUFFER struct buffer text = {0};
    buffer_puts(&text, "Behind: ");
    bool is_plural = labels_processes(behind.list.items, behind.list.count, &text) > 1;
    buffer_printf(&text, " %s yet to make ", is_plural ? "have" : "has");
    tell_number(ahead->call, &text);
    buffer_puts(&text, ", which is ");
    tell_call(ahead->call, &text);
    buffer_puts(&text, " in ");
    labels_processes(ahead->ranks.list.items, ahead->ranks.list.count, &text);
    return arena_printf(&job->arena, "%s.", text.data);
}

static bool is_earlier(const struct turn *turn, const struct turn *best)
{
    return !best ||
           (key_of_group(turn->variants.items->call) == key_of_group(best->variants.items->call) &&
            turn->variants.items->call->sequence < best->variants.items->call->sequence);
}

struct call_history call_history_compare(struct job *job)
{
    AUTO_ARENA struct arena arena = {0};
    struct address_map by_number = {0};
    VECTOR(struct turn *) turns = {0};
    vector_each (process, &job->processes) {
        for (size_t i = 0; (*process)->rank >= 0 && i < (*process)->calls.count; i++) {
            const struct job_call *call = &(*process)->calls.items[i];
            uint64_t key = address_map_mix(key_of_group(call), call->sequence);
            struct turn *turn = address_map_get(&by_number, key);
            if (!turn) {
                turn = *vector_push(&arena, &turns) = arena_alloc(&arena, sizeof(*turn));
                address_map_put(&arena, &by_number, key, turn);
            }
            add_call(&arena, turn, *process, call);
        }
    }
    struct turn *parting = NULL, *pending = NULL;
    vector_each (turn, &turns) {
        // A group that is made anew counts from 1 again, so calls that are all done prove nothing.
        if (!(*turn)->is_pending)
            continue;
        parting = (*turn)->variants.count > 1 && is_earlier(*turn, parting) ? *turn : parting;
        pending = is_earlier(*turn, pending) ? *turn : pending;
    }
    return (struct call_history){.mismatch = parting ? tell_mismatch(&job->arena, parting) : NULL,
                                 .lag = !parting && pending ? tell_lag(job, pending) : NULL};
}
