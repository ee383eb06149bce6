#include "analysis/progress.h"

#include "analysis/place.h"
#include "unwinder/support/source_path.h"
#include "unwinder/support/text.h"

/** With fewer, a state that repeats may be chance. */
enum { LEAST_ACTIVE_SAMPLES = 4 };

static const char pool_libraries[] = "libgomp* libomp* libiomp* libtbb* libopenblas* "
                                     "libscipy_openblas* libmkl* workqueue.*";

static bool is_most(unsigned count, const struct motion *motion)
{
    return 4 * count >= 3 * motion->samples;
}

static bool is_nearly_all(unsigned count, const struct motion *motion)
{
    return 10 * count >= 9 * motion->samples;
}

static bool is_some(unsigned count, const struct motion *motion)
{
    return 4 * count >= motion->samples;
}

/** In a wait that is known by its name or its instructions, what it counts makes no difference. */
static bool looks_like_known_wait(const struct motion *motion)
{
    return 2 * motion->in_group_wait >= motion->samples ||
           (motion->in_wait_loop == motion->samples &&
            2 * motion->doing[DOING_YIELDING] >= motion->samples);
}

/** A loop that stores nothing, and finds its registers and its stack as before, does no work. */
static bool repeats_itself(const struct motion *motion)
{
    return is_most(motion->in_wait_loop, motion) && motion->active >= LEAST_ACTIVE_SAMPLES &&
           2 * motion->states <= motion->active;
}

/** For a thread that ran, and was found in the same Python frames each time. */
static enum pace pace_in_native_code(const struct stack *stack)
{
    const struct motion *motion = stack->motion;
    if (is_most(motion->doing[DOING_UNSEEN], motion))
        return PACE_UNCLEAR;
    // Something ended a call that has no timeout. The driver's calls have timeouts of their own.
    if (is_some(motion->doing[DOING_BLOCKING], motion) && !stack->gpu_call)
        return PACE_MOVES;
    // A function that sleeps once returns after each nap, while its caller's wait goes on.
    bool naps = is_most(motion->doing[DOING_NAPPING], motion);
    if (naps && repeats_itself(motion))
        return !motion->has_python || motion->into_python == PASSAGE_NONE ? PACE_SPINS
                                                                          : PACE_UNCLEAR;
    if (motion->out_of_wait == PASSAGE_SEEN ||
        (!looks_like_known_wait(motion) && !repeats_itself(motion)))
        return PACE_MOVES;
    // A wait that ends and is called again looks just the same.
    return motion->out_of_wait == PASSAGE_NONE ? PACE_SPINS : PACE_UNCLEAR;
}

static enum pace own_pace(const struct stack *stack)
{
    const struct motion *motion = stack->motion;
    // The loader polls, in Python.
    if (motion->awaits_one_batch && !motion->is_new)
        return PACE_STILL;
    bool has_run = motion->has_run_python || motion->into_python == PASSAGE_SEEN;
    if (motion->is_new)
        return PACE_MOVES;
    if (is_nearly_all(motion->idle, motion) && motion->is_light)
        return PACE_IDLE;
    if ((has_run || motion->active > motion->samples / 10) &&
        is_nearly_all(motion->polling, motion) && !motion->naps_elsewhere && motion->is_light)
        return PACE_POLLS;
    if (has_run)
        return PACE_MOVES;
    if (motion->is_uncounted && !(is_most(motion->in_lock_wait, motion) && stack->wait.holder))
        return PACE_UNCLEAR;
    if (!motion->active)
        return motion->starved ? PACE_MOVES : PACE_STILL;
    // The thread wakes to ask for the GIL again, or for a signal, but the holder decides.
    if (is_most(motion->in_lock_wait, motion) && stack->wait.holder && stack->wait.holder->motion)
        return PACE_STILL;
    return pace_in_native_code(stack);
}

static bool is_in_pool(const struct stack *stack)
{
    vector_each (frame, &stack->frames) {
        if (frame->kind == FRAME_PYTHON)
            break;
        if (frame->module && text_matches_any(text_basename(frame->module), pool_libraries))
            return true;
    }
    return false;
}

static bool has_busy_pool(const struct snapshot *snapshot)
{
    vector_each (stack, &snapshot->stacks)
        if ((*stack)->motion && progress_computes((*stack)->motion) && is_in_pool(*stack) &&
            own_pace(*stack) == PACE_MOVES)
            return true;
    return false;
}

bool progress_computes(const struct motion *motion)
{
    return is_some(motion->doing[DOING_COMPUTING] + motion->doing[DOING_UNSEEN], motion);
}

bool progress_has_busy_peer(const struct stack *stack)
{
    return is_some(stack->motion->with_busy_peer, stack->motion);
}

/** The thread that decides whether one which stands still is stuck; NULL if there is none. */
static struct stack *leader_of(const struct stack *stack)
{
    const struct stack *holder = stack->wait.holder;
    return own_pace(stack) == PACE_STILL && !progress_has_busy_peer(stack) && holder &&
                   holder->motion
               ? (struct stack *)holder
               : NULL;
}

/** A thread of a pool that has done its share waits for the rest. */
static enum progress own_progress(const struct stack *stack, bool is_pool_busy)
{
    enum pace pace = own_pace(stack);
    if (pace == PACE_IDLE || (pace == PACE_POLLS && !progress_has_busy_peer(stack)))
        return pace == PACE_IDLE ? PROGRESS_IDLE : PROGRESS_POLLING;
    if (pace == PACE_MOVES || progress_has_busy_peer(stack) || (is_pool_busy && is_in_pool(stack)))
        return PROGRESS_MOVING;
    return pace == PACE_UNCLEAR ? PROGRESS_UNKNOWN : PROGRESS_STUCK;
}

void progress_judge(struct snapshot *snapshot)
{
    AUTO_FREE bool *is_seen = memory_zeroed(snapshot->stacks.count + 1);
    bool is_pool_busy = has_busy_pool(snapshot);
    vector_each (first, &snapshot->stacks) {
        if (!(*first)->motion)
            continue;
        // Follow the waits to their end, to a thread that has been judged, or round a cycle.
        struct stack *end = *first;
        size_t length = 0;
        for (; !is_seen[end->index]; end = leader_of(end), length++) {
            is_seen[end->index] = true;
            end->progress = own_progress(end, is_pool_busy);
            if (!leader_of(end))
                break;
        }
        for (struct stack *at = *first; length--; at = leader_of(at))
            at->progress = end->progress;
    }
}

enum pace progress_pace(const struct stack *stack)
{
    enum pace pace = own_pace(stack);
    if ((stack->progress == PROGRESS_MOVING && pace != PACE_MOVES) ||
        (stack->progress > PROGRESS_MOVING && pace == PACE_STILL))
        return PACE_BEHIND;
    if (stack->progress == PROGRESS_STUCK && pace != PACE_STILL)
        return PACE_SPINS;
    return stack->progress == PROGRESS_UNKNOWN ? PACE_UNCLEAR : pace;
}

const struct stack *progress_main(const struct snapshot *snapshot)
{
    const struct stack *main = NULL;
    vector_each (stack, &snapshot->stacks)
        if ((*stack)->motion && (!main || (*stack)->tid == snapshot->pid))
            main = *stack;
    return main;
}

bool progress_has_ceased(const struct snapshot *snapshot)
{
    const struct stack *main = progress_main(snapshot);
    if (!main || main->progress != PROGRESS_STUCK || main->awaits_server ||
        is_some(main->motion->with_busy_child, main->motion))
        return false;
    vector_each (entry, &snapshot->stacks) {
        const struct stack *stack = *entry;
        const struct motion *motion = stack->motion;
        // A pool's idle threads are there in a process that hangs, too.
        if (motion && stack->progress != PROGRESS_STUCK && stack->idleness != IDLE_FOR_TASK &&
            (motion->has_python || motion->has_run_python || !main->motion->has_python ||
             progress_computes(motion)))
            return false;
    }
    return true;
}

const struct frame *progress_place(const struct stack *stack)
{
    const struct frame *place = place_of_user(stack, NULL);
    if (place)
        return place;
    vector_each (frame, &stack->frames)
        if (!frame->module ||
            !text_matches_any(text_basename(frame->module), SOURCE_PATH_LIBC " [vdso]"))
            return frame;
    return stack->frames.count ? stack->frames.items : NULL;
}
