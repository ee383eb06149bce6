#include "collect/repeated_samples.h"

#include <poll.h>
#include <sys/param.h>
#include <unistd.h>

#include "analysis/progress.h"
#include "unwinder/sampling/history.h"
#include "unwinder/support/process.h"
#include "unwinder/target/live/live.h"
#include "unwinder/target/live/refault.h"

enum { LEAST_SAMPLES = 10, USUAL_SAMPLES = 50, LEAST_GAP_MS = 10, OVERTIME_MS = 5000 };

/** The process runs at least this many times as long as a sample takes. */
enum { GAP_PER_SAMPLE = 4 };

/** Uneven, so that the samples do not fall in step with a loop. */
static int64_t next_gap(double seconds, int64_t last_sample_ms, unsigned *seed)
{
    double usual = MAX(seconds * 1000 / USUAL_SAMPLES - (double)last_sample_ms, LEAST_GAP_MS);
    usual = MAX(usual, (double)(GAP_PER_SAMPLE * last_sample_ms));
    return (int64_t)(usual * (0.5 + (double)rand_r(seed) / RAND_MAX));
}

struct capture *repeated_samples_take(struct program *program,
                                      const struct capture_options *options, double seconds)
{
    struct history history = {0};
    struct capture_options last = *options;
    last.while_held = history_sample;
    last.context = &history;
    struct capture_options brief = {.thread_names = true,
                                    .rank = options->rank,
                                    .waits = true,
                                    .listeners = true,
                                    .while_held = history_sample,
                                    .context = &history};
    struct capture *capture = capture_take(program, &brief);
    history_add(&history, capture, progress_place);

    int64_t end = history.start + (int64_t)(seconds * 1000), sample_ms = 0;
    unsigned seed = getpid();
    struct error *error = NULL;
    for (bool is_last = false; !is_last;) {
        int64_t now = process_now_ms(), gap = next_gap(seconds, sample_ms, &seed);
        is_last = now + gap >= end + (history.samples + 1 >= LEAST_SAMPLES ? 0 : OVERTIME_MS);
        poll(NULL, 0, (int)(is_last && end > now ? MAX(end - now, LEAST_GAP_MS) : gap));
        int64_t start = process_now_ms();
        struct target *target;
        if ((error = live_open(program->target->pid, &program->target->paths, &target)))
            break;
        target->copying.is_forbidden = true;
        capture_discard(capture);
        program_update(program, target);
        capture = capture_take(program, is_last ? &last : &brief);
        history_add(&history, capture, progress_place);
        sample_ms = process_now_ms() - start;
    }
    if (error) {
        target_warn(program->target, "the samples ended after %.1f s, and this is the last: %s",
                    (double)(process_now_ms() - history.start) / 1000, error->message);
    } else {
        history_conclude(&history, capture, seconds);
        progress_judge(capture->snapshot);
    }
    error_destroy(error);
    history_deinit(&history);
    return capture;
}

void repeated_samples_confirm_fault(struct program *program, struct snapshot *snapshot)
{
    enum { CONFIRMING_SAMPLES = 100, CONFIRMING_GAP_MS = 1, CONFIRMING_MS = 2000 };
    int64_t end = process_now_ms() + CONFIRMING_MS;
    struct evidence *evidence = &snapshot->evidence;
    bool is_same = true;
    for (int i = 0;
         is_same && i < CONFIRMING_SAMPLES && (i < LEAST_SAMPLES || process_now_ms() < end); i++) {
        struct target *target = NULL;
        poll(NULL, 0, CONFIRMING_GAP_MS);
        error_destroy(live_open(snapshot->pid, &program->target->paths, &target));
        if (!(is_same = target))
            break;
        program_update(program, target);
        struct capture *capture = capture_take(
            program, &(struct capture_options){.evidence = true, .may_sample_again = true});
        const struct evidence *later = &capture->snapshot->evidence;
        is_same = later->is_unconfirmed && later->registers_hash == evidence->registers_hash;
        if (later->signal.handling == HANDLING_RETURNS)
            evidence->signal.handling = HANDLING_RETURNS;
        capture_discard(capture);
    }
    if (is_same && evidence->signal.handling == HANDLING_RETURNS) {
        enum refault seen = refault_follow(evidence->signal.tid, evidence->signal.number);
        is_same = seen == REFAULT_RETURNS;
        if (seen == REFAULT_REFUSED)
            *vector_push(&snapshot->arena, &snapshot->warnings) = arena_printf(
                &snapshot->arena,
                "thread %d is always at an instruction that would fault, but could not be traced "
                "to see whether a handler returns there; try again",
                evidence->signal.tid);
    }
    evidence->is_unconfirmed = false;
    if (!is_same)
        *evidence = (struct evidence){0};
    else if (evidence->stack->motion)
        snapshot->stacks.items[evidence->stack->index]->progress = PROGRESS_STUCK;
}
