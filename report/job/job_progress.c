#include "report/job/job_progress.h"

#include <limits.h>
#include <sys/param.h>

#include "report/job/labels.h"
#include "report/sentences/progress.h"
#include "unwinder/support/text.h"

enum { MAX_PLACES = 3, MAX_OWN_SENTENCES = 2, MAX_STRAGGLERS = 3 };

enum state {
    STATE_MOVING,
    STATE_WAITING,
    STATE_POLLING,
    STATE_IDLE,
    STATE_STUCK,
    STATE_UNKNOWN,
    STATE_COUNT
};

struct job_progress {
    enum state state;
    double seconds;
    unsigned samples, in_collective;
    VECTOR(struct haunt) places;
    struct strings sentences; // the first of its own report
};

struct ranks {
    VECTOR(struct job_process *) list;
    double seconds; // the least of any
    double samples, in_collective;
};

static unsigned count_in(const json_t *object, const char *key, unsigned limit)
{
    json_int_t count = json_integer_value(json_object_get(object, key));
    return (unsigned)MIN(MAX(count, 0), limit);
}

/** NULL unless it is a string. */
static const char *keep(struct job *job, const json_t *text)
{
    return json_is_string(text) ? arena_strdup(&job->arena, json_string_value(text)) : NULL;
}

static enum state state_named(const char *name)
{
    static const char *const names[] = {"moving", "waiting", "polling", "idle", "stuck"};
    enum state state = name ? STATE_MOVING : STATE_UNKNOWN;
    while (state < STATE_UNKNOWN && strcmp(name, names[state]) != 0)
        state++;
    return state;
}

void job_progress_read(struct job *job, const json_t *progress, struct job_process *process)
{
    unsigned samples = count_in(progress, "looks", INT_MAX);
    if (!samples)
        return;
    struct job_progress *own = process->progress = arena_alloc(&job->arena, sizeof(*own));
    own->state = state_named(json_string_value(json_object_get(progress, "state")));
    own->seconds = json_number_value(json_object_get(progress, "seconds"));
    own->samples = samples;
    own->in_collective = count_in(progress, "looks_in_collective", samples);
    const json_t *places = json_object_get(progress, "places"),
                 *sentences = json_object_get(progress, "summary");
    for (size_t i = 0; i < MIN(json_array_size(places), MAX_PLACES); i++) {
        const json_t *place = json_array_get(places, i);
        const char *file = keep(job, json_object_get(place, "file"));
        *vector_push(&job->arena, &own->places) = (struct haunt){
            keep(job, json_object_get(place, "function")), file ? text_basename(file) : NULL,
            (int)count_in(place, "line", INT_MAX), count_in(place, "looks", samples)};
    }
    for (size_t i = 0; i < MIN(json_array_size(sentences), MAX_OWN_SENTENCES); i++)
        if (json_is_string(json_array_get(sentences, i)))
            *vector_push(&job->arena, &own->sentences) = keep(job, json_array_get(sentences, i));
}

static const char *tell_states(struct job *job, const struct ranks *ranks)
{
    static const char *const verbs[][2] = {
        [STATE_MOVING] = {"is moving", "are moving"},
        [STATE_WAITING] = {"waited all the time", "waited all the time"},
        [STATE_POLLING] = {"polled at one line", "polled at one line"},
        [STATE_IDLE] = {"is idle", "are idle"},
        [STATE_UNKNOWN] = {"showed no progress", "showed no progress"}};
    VECTOR(struct job_process *) by_state[STATE_COUNT] = {0};
    size_t stuck = 0;
    // A rank that stands still may be waiting for another that is slow, or that was not read.
    vector_each (rank, &ranks->list) {
        enum state state = (*rank)->progress->state;
        stuck += state == STATE_STUCK;
        *vector_push(&job->arena, &by_state[state == STATE_STUCK ? STATE_WAITING : state]) = *rank;
    }
    AUTO_BUFFER struct buffer text = {0};
    if (stuck == ranks->list.count && !job->missing_ranks.count) {
        labels_processes(ranks->list.items, stuck, &text);
        return arena_printf(&job->arena, "Stuck for %g s: %s made no progress.", ranks->seconds,
                            text.data);
    }
    for (enum state state = 0; state < STATE_COUNT; state++) {
        if (!by_state[state].count)
            continue;
        buffer_puts(&text, text.size ? "; " : "");
        size_t count = labels_processes(by_state[state].items, by_state[state].count, &text);
        buffer_printf(&text, " %s", verbs[state][count > 1]);
    }
    return arena_printf(&job->arena, "Over %g s, %s.", ranks->seconds, text.data);
}

static double own_share(const struct job_progress *progress)
{
    return (double)progress->in_collective / progress->samples;
}

static double others_share(const struct ranks *ranks, const struct job_progress *progress)
{
    return (ranks->in_collective - progress->in_collective) / (ranks->samples - progress->samples);
}

/** The others mostly wait, and it does so far less: by over three standard errors of the samples.
 */
static bool is_straggler(const struct ranks *ranks, const struct job_progress *progress)
{
    const double least_share = 0.5, least_gap = 0.4, errors = 3;
    double others = others_share(ranks, progress), gap = others - own_share(progress);
    double all = ranks->in_collective / ranks->samples;
    double variance =
        all * (1 - all) * (1.0 / progress->samples + 1 / (ranks->samples - progress->samples));
    return progress->state <= STATE_POLLING && others >= least_share && gap >= least_gap &&
           gap * gap > errors * errors * variance;
}

static const char *tell_straggler(struct job *job, const struct ranks *ranks,
                                  const struct job_process *rank)
{
    const struct job_progress *progress = rank->progress;
    AUTO_BUFFER struct buffer places = {0};
    progress_tell_haunts(progress->places.items, progress->places.count, progress->samples,
                         &places);
    return arena_printf(&job->arena,
                        "Straggler: rank %d%s%s. It waits for the others %.0f%% of the time, and "
                        "they wait %.0f%%.",
                        rank->rank, places.size ? " spends its time in " : "", buffer_text(&places),
                        100 * own_share(progress), 100 * others_share(ranks, progress));
}

/** Returns whether there is any. */
static bool tell_stragglers(struct job *job, const struct ranks *ranks, struct strings *lines)
{
    VECTOR(struct job_process *) untold = {0};
    size_t told = 0;
    vector_each (rank, &ranks->list) {
        if (!is_straggler(ranks, (*rank)->progress))
            continue;
        if (told++ < MAX_STRAGGLERS)
            *vector_push(&job->arena, lines) = tell_straggler(job, ranks, *rank);
        else
            *vector_push(&job->arena, &untold) = *rank;
    }
    AUTO_BUFFER struct buffer text = {0};
    if (untold.count && labels_processes(untold.items, untold.count, &text))
        *vector_push(&job->arena, lines) = arena_printf(&job->arena, "Likewise %s.", text.data);
    return told;
}

const char *job_progress_standstill(const struct job_process *process)
{
    const struct job_progress *progress = process->progress;
    return progress && progress->sentences.count &&
                   (progress->state == STATE_STUCK || progress->state == STATE_POLLING)
               ? progress->sentences.items[0]
               : NULL;
}

void job_progress_tell(struct job *job, struct strings *lines)
{
    struct ranks ranks = {0};
    vector_each (process, &job->processes) {
        const struct job_progress *progress = (*process)->progress;
        if (!progress || (*process)->rank < 0)
            continue;
        ranks.seconds =
            ranks.list.count ? MIN(ranks.seconds, progress->seconds) : progress->seconds;
        ranks.samples += progress->samples;
        ranks.in_collective += progress->in_collective;
        *vector_push(&job->arena, &ranks.list) = *process;
    }
    bool are_told = ranks.list.count > 1, has_straggler = false, has_moving_calls = false;
    // If the others get through their collective calls, a rank that seems to poll makes them too.
    vector_each (rank, &ranks.list)
        has_moving_calls |=
            (*rank)->progress->state == STATE_MOVING && own_share((*rank)->progress) >= 0.5;
    vector_each (rank, &ranks.list)
        if (has_moving_calls && (*rank)->progress->state == STATE_POLLING)
            (*rank)->progress->state = STATE_MOVING;
    if (are_told) {
        *vector_push(&job->arena, lines) = tell_states(job, &ranks);
        has_straggler = tell_stragglers(job, &ranks, lines);
    }
    // The headline says where the ranks that wait are.
    vector_each (entry, &job->processes) {
        struct job_process *process = *entry;
        const struct job_progress *progress = process->progress;
        if (progress &&
            !(are_told && process->rank >= 0 && (has_straggler || progress->state == STATE_STUCK)))
            vector_each (sentence, &progress->sentences)
                *vector_push(&job->arena, &process->waits) = (struct job_note){.text = *sentence};
    }
}
