/** One wait in words: what follows "waits for". */
#include <inttypes.h>

#include "report/sentences/phrases.h"

enum { MAX_NAMED_TASKS = 3 };

void phrases_object(const struct blockage *wait, const char *type, struct buffer *out)
{
    if (wait->name)
        buffer_printf(out, "the %s `%s`", type, wait->name);
    else
        buffer_printf(out, "the %s at 0x%" PRIx64, type, wait->object);
}

static void tell_holder(const struct blockage *wait, struct buffer *out)
{
    if (wait->holder) {
        buffer_puts(out, ", held by ");
        phrases_stack(wait->holder, out);
    } else if (wait->holder_is_gone) {
        buffer_puts(out, ", held by a thread that is not in this process: it has ended, or was "
                         "lost in a fork");
    } else if (wait->kind != WAIT_GIL) {
        buffer_puts(out, ", whose holder is unknown");
    }
}

static void tell_end(const struct blockage *wait, struct buffer *out)
{
    size_t count = wait->awaited.count;
    if (wait->kind == WAIT_THREAD && wait->type && wait->holder) {
        buffer_puts(out, "a call that runs in ");
        phrases_stack(wait->holder, out);
        return;
    }
    if (count > 1 && !wait->needs_all)
        buffer_puts(out, "one of ");
    if (count > MAX_NAMED_TASKS)
        buffer_printf(out, "%zu %s", count,
                      wait->awaited.items[0]->task_kind == TASK_GREENLET ? "greenlets" : "tasks");
    for (size_t i = 0; count <= MAX_NAMED_TASKS && i < count; i++) {
        buffer_puts(out, !i ? "" : i + 1 < count ? ", " : " and ");
        phrases_stack(wait->awaited.items[i], out);
    }
    if (!count && wait->holder)
        phrases_stack(wait->holder, out);
    else if (!count)
        buffer_puts(out, wait->kind == WAIT_TASK ? "another task" : "another thread");
    buffer_puts(out, " to end");
}

void phrases_collective(const struct collective *collective, struct buffer *out)
{
    if (collective->group && strcmp(collective->group, "default") == 0)
        buffer_puts(out, ", on the default group");
    else if (collective->group)
        buffer_printf(out, ", on group %s", collective->group);
    if (collective->shape)
        buffer_printf(out, ", with shape %s", collective->shape);
    if (collective->dtype)
        buffer_printf(out, "%s dtype %s", collective->shape ? " and" : ", with", collective->dtype);
}

void phrases_wait(const struct blockage *wait, struct buffer *out)
{
    static const char *const types[] = {[WAIT_LOCK] = "lock",
                                        [WAIT_RLOCK] = "RLock",
                                        [WAIT_MUTEX] = "mutex",
                                        [WAIT_SEMAPHORE] = "semaphore"};
    switch (wait->kind) {
    case WAIT_GPU:
        buffer_printf(out, "the GPU, in %s", wait->name);
        return;
    case WAIT_COLLECTIVE:
        buffer_printf(out, "the other ranks, in %s", wait->name);
        if (wait->collective)
            phrases_collective(wait->collective, out);
        return;
    case WAIT_WORKER:
        buffer_printf(out, "a batch from %s", wait->name);
        if (wait->holder_pid)
            buffer_printf(out, ", process %d", wait->holder_pid);
        return;
    case WAIT_SLEEP:
        buffer_puts(out, "a timer");
        return;
    case WAIT_SIGNAL:
        phrases_object(wait, wait->type, out);
        return;
    case WAIT_THREAD:
    case WAIT_TASK:
        tell_end(wait, out);
        return;
    case WAIT_GIL:
        buffer_puts(out, "the GIL");
        break;
    case WAIT_IMPORT:
        buffer_puts(out, "the import lock");
        if (wait->name)
            buffer_printf(out, " of `%s`", wait->name);
        break;
    default:
        phrases_object(wait, wait->type ? wait->type : types[wait->kind], out);
    }
    tell_holder(wait, out);
}
