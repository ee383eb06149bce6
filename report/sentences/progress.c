#include "report/sentences/progress.h"

#include "analysis/progress.h"
#include "report/sentences/phrases.h"
#include "unwinder/support/address_map.h"
#include "unwinder/support/source_path.h"

enum { MAX_HAUNTS = 3, MAX_NAMED_THREADS = 3, MAX_SENTENCES_OF_A_KIND = 6 };

/** In the order in which they are told. */
enum verdict {
    VERDICT_STUCK,
    VERDICT_POLLING,
    VERDICT_UNCLEAR,
    VERDICT_MOVING,
    VERDICT_BEHIND,
    VERDICT_WAITING,
    VERDICT_IDLE
};

/** Threads of which the same is said. */
struct alike {
    enum verdict verdict;
    const char *text;
    VECTOR(const struct stack *) stacks;
};

static void tell_haunt(const struct haunt *haunt, struct buffer *out)
{
    phrases_place(
        &(struct frame){.function = haunt->function, .file = haunt->file, .line = haunt->line},
        out);
}

void progress_tell_haunts(const struct haunt *haunts, size_t count, unsigned samples,
                          struct buffer *out)
{
    for (size_t i = 0; i < count && i < MAX_HAUNTS && samples; i++) {
        buffer_puts(out, i ? ", " : "");
        tell_haunt(&haunts[i], out);
        buffer_printf(out, " (%.0f%%)", 100.0 * haunts[i].samples / samples);
    }
}

/** A thread that waits for work, while others do some, is as it should be. */
static bool may_be_idle(const struct stack *stack)
{
    return !stack->motion->has_python ||
           (progress_pace(stack) == PACE_STILL && !wait_has_trait(&stack->wait, WAIT_IS_FOR_TURN));
}

static enum verdict verdict_of(const struct stack *stack, bool has_ceased)
{
    switch (progress_pace(stack)) {
    case PACE_MOVES:
        return VERDICT_MOVING;
    case PACE_BEHIND:
        return VERDICT_BEHIND;
    case PACE_IDLE:
        return VERDICT_IDLE;
    case PACE_POLLS:
        return VERDICT_POLLING;
    case PACE_UNCLEAR:
        return VERDICT_UNCLEAR;
    default:
        // Only the other ranks can say whether it is stuck, or they are slow.
        if (stack->wait.kind == WAIT_COLLECTIVE && progress_pace(stack) == PACE_STILL)
            return VERDICT_WAITING;
        return has_ceased || !may_be_idle(stack) ? VERDICT_STUCK : VERDICT_WAITING;
    }
}

/** "in poll_flag, under main at a.py:3". */
static void tell_place(const struct motion *motion, struct buffer *out)
{
    const struct haunt *haunt = motion->haunts.count ? motion->haunts.items : NULL;
    const char *call = motion->wait || !motion->has_python ? motion->wait : motion->call;
    bool has_call = call && (!haunt || strcmp(haunt->function, call) != 0);
    buffer_printf(out, "in %s%s", has_call ? call : "", has_call && haunt ? ", under " : "");
    if (haunt)
        tell_haunt(haunt, out);
    else if (!has_call)
        buffer_puts(out, "code that cannot be read");
}

static void tell_movement(const struct motion *motion, struct buffer *out)
{
    buffer_puts(out, motion->haunts.count ? "in " : "in code that cannot be read");
    progress_tell_haunts(motion->haunts.items, motion->haunts.count, motion->samples, out);
    if (!motion->active)
        buffer_puts(out, motion->starved ? ", ready to run but given no processor" : "");
    else if (motion->into_python == PASSAGE_NONE && !motion->has_run_python)
        buffer_printf(out, ", all in one call of %s", motion->call ? motion->call : "native code");
}

static void tell_doubt(const struct stack *stack, struct buffer *out)
{
    const struct motion *motion = stack->motion;
    tell_place(motion, out);
    if (motion->doing[DOING_UNSEEN])
        buffer_puts(out, ", running; under `pyframes run` its native frames cannot be read then");
    else if (motion->is_uncounted && !stack->wait.holder)
        buffer_puts(out, ", asleep at every sample; this kernel does not count a thread's wakings");
    else if (stack->wait.holder)
        buffer_puts(out, ", waiting for a thread of which that is not known");
    else
        buffer_puts(out,
                    ", spinning in a wait at every sample, with no change to any variable. It is "
                    "one wait or a loop of them; a hardware breakpoint would tell, but "
                    "perf_event_open gave none");
}

static void tell_thread(const struct stack *stack, struct buffer *out)
{
    enum pace pace = progress_pace(stack);
    if (pace == PACE_MOVES) {
        tell_movement(stack->motion, out);
    } else if (pace == PACE_UNCLEAR) {
        tell_doubt(stack, out);
    } else {
        buffer_puts(out, pace == PACE_SPINS ? "spinning " : "");
        tell_place(stack->motion, out);
    }
    if (pace == PACE_IDLE) {
        buffer_puts(out, ", waiting for work");
    } else if (pace == PACE_POLLS) {
        buffer_puts(out, ", waking and sleeping at that one line, with no change to its variables");
    } else if (pace == PACE_BEHIND && stack->wait.holder && stack->wait.holder->motion) {
        buffer_puts(out, ", behind thread ");
        phrases_thread(stack->wait.holder, out);
    } else if (pace == PACE_BEHIND && !progress_has_busy_peer(stack)) {
        buffer_puts(out, ", behind the other threads of its pool");
    } else if (pace == PACE_BEHIND && stack->wait.holder_pid) {
        buffer_printf(out, ", behind process %d, which is running", stack->wait.holder_pid);
    } else if (pace == PACE_BEHIND) {
        buffer_puts(out, ", behind another process, which is running");
    }
}

static const char *sentence_of(struct arena *arena, const struct alike *alike)
{
    static const char *const openings[] = {
        [VERDICT_STUCK] = "Stuck for",     [VERDICT_UNCLEAR] = "No progress seen in",
        [VERDICT_MOVING] = "Moving over",  [VERDICT_BEHIND] = "Waiting for",
        [VERDICT_WAITING] = "Waiting for", [VERDICT_POLLING] = "Polling for",
        [VERDICT_IDLE] = "Idle for"};
    size_t count = alike->stacks.count;
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "%s %g s: thread%s ", openings[alike->verdict],
                  alike->stacks.items[0]->motion->seconds, count > 1 ? "s" : "");
    for (size_t i = 0; i < count && i < MAX_NAMED_THREADS; i++) {
        buffer_puts(&text, i ? ", " : "");
        phrases_thread(alike->stacks.items[i], &text);
    }
    if (count > MAX_NAMED_THREADS)
        buffer_printf(&text, " and %zu more", count - MAX_NAMED_THREADS);
    return arena_printf(arena, "%s, %s.", text.data, alike->text);
}

/** The threads that libraries keep are many, and say little unless they work. */
static bool is_worth_telling(const struct stack *stack, const struct stack *main)
{
    const struct motion *motion = stack->motion;
    const char *file = motion->haunts.count ? motion->haunts.items[0].file : NULL;
    if (stack != main && file && source_path_is_in_library(file) &&
        (stack->progress == PROGRESS_STUCK ? may_be_idle(stack)
                                           : stack->progress > PROGRESS_MOVING))
        return false;
    return stack == main || motion->has_python || motion->has_run_python ||
           !main->motion->has_python ||
           (progress_pace(stack) == PACE_MOVES && progress_computes(motion));
}

void progress_tell(struct arena *arena, const struct snapshot *snapshot, struct strings *ret)
{
    const struct stack *main = progress_main(snapshot);
    if (!main)
        return;
    bool has_ceased = progress_has_ceased(snapshot);
    VECTOR(struct alike *) groups = {0};
    struct address_map by_text = {0};
    size_t untold = 0;
    vector_each (stack, &snapshot->stacks) {
        if (!(*stack)->motion || !is_worth_telling(*stack, main))
            continue;
        AUTO_BUFFER struct buffer text = {0};
        tell_thread(*stack, &text);
        enum verdict verdict = verdict_of(*stack, has_ceased);
        uint64_t key = address_map_hash(text.data, text.size) + verdict;
        struct alike *alike = address_map_get(&by_text, key);
        if (!alike) {
            alike = *vector_push(arena, &groups) = arena_alloc(arena, sizeof(*alike));
            *alike = (struct alike){.verdict = verdict, .text = arena_strdup(arena, text.data)};
            address_map_put(arena, &by_text, key, alike);
        }
        *vector_push(arena, &alike->stacks) = *stack;
    }
    for (enum verdict verdict = VERDICT_STUCK; verdict <= VERDICT_IDLE; verdict++) {
        size_t count = 0;
        vector_each (alike, &groups) {
            if ((*alike)->verdict == verdict && count++ < MAX_SENTENCES_OF_A_KIND)
                *vector_push(arena, ret) = sentence_of(arena, *alike);
            else if ((*alike)->verdict == verdict)
                untold += (*alike)->stacks.count;
        }
    }
    if (untold)
        *vector_push(arena, ret) =
            arena_printf(arena, "--json has the progress of the other threads (%zu).", untold);
}
