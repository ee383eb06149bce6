#include "unwinder/waits/processes/data_loader.h"

#include <inttypes.h>
#include <limits.h>

#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/object.h"
#include "unwinder/cpython/variables.h"
#include "unwinder/support/text.h"
#include "unwinder/target/proc/procfs.h"

enum { MAX_INNER_FRAMES = 12, MAX_BATCHES = 1 << 16 };

static bool is_queues(const struct python_frame *frame)
{
    return text_matches_any(text_basename(frame->code->file),
                            "selectors.py connection.py queues.py queue.py threading.py");
}

/** The loader's iterator, if the thread is in the standard library under its `_try_get_data`. */
static uint64_t find_iterator(struct cpython *py, const struct python_stack *stack)
{
    for (size_t i = 0; i < stack->frames.count && i < MAX_INNER_FRAMES; i++) {
        const struct python_frame *frame = &stack->frames.items[i];
        if (strcmp(frame->code->name, "_try_get_data") == 0 &&
            text_ends_with(frame->code->file, "/torch/utils/data/dataloader.py"))
            return variables_self(py, frame);
        // Anything else unpickles a batch that has come.
        if (!is_queues(frame))
            break;
    }
    return 0;
}

static bool integer_attribute(struct cpython *py, uint64_t object, const char *name, int64_t *ret)
{
    return object_integer(py, dict_attribute(py, object, name), ret);
}

/** `_task_info` maps a batch that has not come to `(worker,)`. -1 if it has no such entry. */
static int64_t worker_of_next_batch(struct cpython *py, uint64_t iterator)
{
    int64_t next, batch, worker, is_in_order;
    if (!integer_attribute(py, iterator, "_rcvd_idx", &next) ||
        (integer_attribute(py, iterator, "_in_order", &is_in_order) && !is_in_order))
        return -1;
    struct dict_walk walk;
    uint64_t key, value, items, count;
    dict_walk_start(py, dict_attribute(py, iterator, "_task_info"), &walk);
    for (int i = 0; i < MAX_BATCHES && dict_walk_next(&walk, &key, &value); i++)
        if (object_integer(py, key, &batch) && batch == next &&
            object_items(py, value, &items, &count) && count == 1 &&
            object_integer(py, target_pointer(py->target, items), &worker))
            return worker;
    return -1;
}

/** The thread that copies batches to pinned memory, if it has one in hand; else NULL. */
static const struct thread *find_busy_pinner(struct capture *capture, uint64_t iterator)
{
    struct cpython *py = &capture->python;
    int64_t ident;
    if (!integer_attribute(py, dict_attribute(py, iterator, "_pin_memory_thread"), "_ident",
                           &ident))
        return NULL;
    vector_each (thread, &capture->threads) {
        if (!thread->state || thread->state->ident != (uint64_t)ident)
            continue;
        const struct python_frame *frame = thread->python.frames.items;
        while (frame < vector_end(&thread->python.frames) && is_queues(frame))
            frame++;
        return frame < vector_end(&thread->python.frames) &&
                       !text_matches_any(frame->code->name, "do_one_step _pin_memory_loop")
                   ? thread
                   : NULL;
    }
    return NULL;
}

void data_loader_read(struct capture *capture, struct thread *thread)
{
    struct cpython *py = &capture->python;
    uint64_t iterator = thread->stack.gil == GIL_HOLDS ? 0 : find_iterator(py, &thread->python);
    int64_t worker = iterator ? worker_of_next_batch(py, iterator) : -1, inner, timeout;
    uint64_t workers, count;
    if (worker < 0 ||
        !object_items(py, dict_attribute(py, iterator, "_workers"), &workers, &count) ||
        (uint64_t)worker >= count)
        return;
    uint64_t popen = dict_attribute(py, target_pointer(py->target, workers + 8 * worker), "_popen");
    int pid = integer_attribute(py, popen, "pid", &inner) && inner > 0 && inner <= INT_MAX
                  ? procfs_outer_pid(capture->target, (int)inner)
                  : 0;
    struct wait_record *wait = &thread->stack.wait;
    // Without a timeout of its own, the loader polls for ever.
    *wait = (struct wait_record){
        .kind = WAIT_WORKER,
        .object = iterator,
        .name = arena_printf(capture->arena, "DataLoader worker %" PRId64, worker),
        .holder_pid = pid,
        .has_timeout = !integer_attribute(py, iterator, "_timeout", &timeout) || timeout};
    integer_attribute(py, iterator, "_rcvd_idx", &wait->batch);
    if ((wait->holder = stack_of_thread(find_busy_pinner(capture, iterator)))) {
        wait->name = "the DataLoader's pin-memory thread";
        wait->holder_pid = 0;
    } else if (pid) {
        vector_push(capture->arena, &wait->peers)->pid = pid;
    }
}
