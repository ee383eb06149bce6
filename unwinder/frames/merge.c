#include "unwinder/frames/merge.h"

#include <string.h>

#include "unwinder/frames/describe.h"

enum { MAX_SKIPPED_FRAMES = 8 };
static const size_t unplaced = SIZE_MAX;

struct placed_frame {
    struct python_frame frame;
    size_t host, order;
};

/** From 3.11, each run of frames has an anchor on the C stack. */
static void place_by_anchor(struct thread *thread)
{
    const struct native_frame *native = thread->native.frames.items;
    size_t count = thread->native.frames.count, at = 0;
    for (size_t i = 0; i < thread->python.frames.count; i++) {
        uint64_t anchor = thread->python.frames.items[i].anchor;
        if (i && anchor == thread->python.frames.items[i - 1].anchor) {
            thread->hosts[i] = thread->hosts[i - 1];
            continue;
        }
        if (!anchor)
            continue;
        // The search goes round, as a second interpreter's frames may lie further in.
        for (size_t tried = 0; tried < count && thread->hosts[i] == unplaced; tried++) {
            if (stack_frame_holds(&native[at], anchor))
                thread->hosts[i] = at;
            else
                at = (at + 1) % count;
        }
    }
}

/** In a stripped interpreter the eval loop's cold part has no name, and is known by its frame size.
 */
static size_t list_eval_frames(struct capture *capture, const struct thread *thread,
                               bool include_cold, size_t *ret)
{
    const struct cpython *py = &capture->python;
    const char *name = cpython_since(py, 3, 6) ? "_PyEval_EvalFrameDefault" : "PyEval_EvalFrameEx";
    uint64_t eval_size = include_cold ? describe_frame_size(py->module, name) : 0;
    size_t count = 0;
    for (size_t i = 0; i < thread->native.frames.count; i++) {
        const struct native_frame *frame = &thread->native.frames.items[i];
        if (frame->module != py->module)
            continue;
        const char *function = describe_frame(capture, frame).function;
        if (function ? strcmp(function, name) == 0
                     : eval_size && stack_frame_size(frame) == eval_size)
            ret[count++] = i;
    }
    return count;
}

/** Up to 3.10 each Python frame has an eval frame, which keeps a pointer to it. */
static void place_by_pointer(struct capture *capture, struct thread *thread)
{
    AUTO_FREE size_t *evals = memory_zeroed(thread->native.frames.count * sizeof(size_t));
    size_t count = thread->python.frames.count;
    size_t eval_count = list_eval_frames(capture, thread, false, evals);
    if (eval_count < count)
        eval_count = list_eval_frames(capture, thread, true, evals);
    // An eval frame that is starting or ending has no Python frame, and Cython makes the opposite.
    // An inner frame may also point at outer ones, so go inwards where the outer end is known.
    bool inwards = thread->native.complete && !thread->python.damaged;
    for (size_t e = 0, next = 0; e < eval_count; e++) {
        size_t host = evals[inwards ? eval_count - 1 - e : e];
        for (size_t p = next; p < count && p - next < MAX_SKIPPED_FRAMES; p++) {
            size_t index = inwards ? count - 1 - p : p;
            if (stack_has_word(capture->target, &thread->native.frames.items[host],
                               thread->python.frames.items[index].address)) {
                thread->hosts[index] = host;
                next = p + 1;
                break;
            }
        }
    }
}

static size_t place_the_rest(struct thread *thread)
{
    size_t count = thread->python.frames.count, missed = 0;
    size_t next = thread->native.frames.count ? thread->native.frames.count - 1 : 0;
    // The outermost ones belong past the end of a broken native stack, but inside a whole one.
    if (thread->native.complete) {
        next = 0;
        for (size_t i = 0; i < count; i++)
            next = thread->hosts[i] == unplaced ? next : thread->hosts[i];
    }
    for (size_t i = count; i--; next = thread->hosts[i]) {
        if (thread->hosts[i] == unplaced) {
            thread->hosts[i] = next;
            missed++;
        }
    }
    return missed;
}

static int compare_placed(const void *left, const void *right)
{
    const struct placed_frame *a = left, *b = right;
    if (a->host != b->host)
        return a->host < b->host ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

/** Interpreters that call each other on one thread each have a list of their own. */
static void sort_by_host(struct thread *thread)
{
    size_t count = thread->python.frames.count;
    AUTO_FREE struct placed_frame *placed = memory_zeroed(count * sizeof(*placed));
    for (size_t i = 0; i < count; i++)
        placed[i] = (struct placed_frame){thread->python.frames.items[i], thread->hosts[i], i};
    qsort(placed, count, sizeof(*placed), compare_placed);
    for (size_t i = 0; i < count; i++) {
        thread->python.frames.items[i] = placed[i].frame;
        thread->hosts[i] = placed[i].host;
    }
}

/** One eval loop may be just starting or ending. Two that run no Python frame show a loss. */
static void warn_of_missing_frames(struct capture *capture, const struct thread *thread)
{
    const struct python_stack *python = &thread->python;
    size_t idle_loops = 0,
           placed = python->frames.count ? thread->hosts[python->frames.count - 1] + 1 : 0;
    if (!capture->eval_loop.size || python->damaged)
        return;
    for (size_t i = placed; i < thread->native.frames.count; i++)
        idle_loops += thread->native.frames.items[i].instruction - capture->eval_loop.address <
                      capture->eval_loop.size;
    if (idle_loops > 1)
        target_warn(capture->target,
                    "thread %d: its outer Python frames are missing; they may be those of another "
                    "greenlet",
                    thread->os.tid);
}

static void place_frames(struct capture *capture, struct thread *thread)
{
    size_t count = thread->python.frames.count;
    thread->hosts = arena_alloc(capture->arena, count * sizeof(size_t));
    for (size_t i = 0; i < count; i++)
        thread->hosts[i] = unplaced;
    if (cpython_since(&capture->python, 3, 11))
        place_by_anchor(thread);
    else
        place_by_pointer(capture, thread);
    size_t missed = place_the_rest(thread);
    sort_by_host(thread);
    if (missed && thread->native.frames.count)
        target_warn(capture->target,
                    "thread %d: %zu of its Python frames are in order, but their place among the "
                    "native frames is not known",
                    thread->os.tid, missed);
}

void merge_place_frames(struct capture *capture, struct thread *thread)
{
    if (thread->python.frames.count)
        place_frames(capture, thread);
    warn_of_missing_frames(capture, thread);
}
