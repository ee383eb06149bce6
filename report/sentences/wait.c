/** One wait in words: what follows "waits for". */
#include <inttypes.h>

#include "report/sentences/phrases.h"
#include "report/sentences/process_wait.h"
#include "unwinder/support/text.h"

enum { MAX_NAMED_TASKS = 3 };

void phrases_object(const struct wait_record *wait, const char *type, struct buffer *out)
{
    if (wait->name)
        buffer_printf(out, "the %s `%s`", type, wait->name);
    else
        buffer_printf(out, "the %s at 0x%" PRIx64, type, wait->object);
}

static void tell_place(const struct lock_place *place, struct buffer *out)
{
    buffer_printf(out, "%s at %s:%d", place->function, place->file, place->line);
}

static void tell_parent_thread(const struct parent_thread *thread, struct buffer *out)
{
    buffer_puts(out, ", which was locked when this process was forked: its holder, ");
    buffer_printf(out, thread->tid ? "thread %d" : "a thread", thread->tid);
    if (thread->name)
        buffer_printf(out, " (%s)", thread->name);
    if (thread->place.function) {
        buffer_puts(out, " in ");
        tell_place(&thread->place, out);
    }
    buffer_printf(out, ", stayed behind in process %d", thread->pid);
}

static void tell_holder(const struct wait_record *wait, struct buffer *out)
{
    bool is_once = wait->kind == WAIT_ONCE;
    if (wait->holder || wait->suspended) {
        buffer_puts(out, is_once ? ", which is being run by " : ", held by ");
        if (wait->holder)
            phrases_stack(wait->holder, out);
        if (wait->suspended) {
            buffer_printf(out, "%sthe suspended %s ", wait->holder ? " through " : "",
                          wait->suspended->kind);
            tell_place(wait->suspended, out);
        }
    } else if (wait->parent_thread) {
        tell_parent_thread(wait->parent_thread, out);
    } else if (wait->holder_is_gone) {
        buffer_puts(out, ", held by a thread that is not in this process: it has ended, or was "
                         "lost in a fork");
    } else if (wait->kind != WAIT_GIL) {
        buffer_puts(out, is_once ? ", whose thread is unknown" : ", whose holder is unknown");
        if (wait->may_be_inherited)
            buffer_puts(
                out,
                ": this process is a fork, so it may be a thread that stayed behind in the parent");
    }
}

static void tell_end(const struct wait_record *wait, struct buffer *out)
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
    if (collective->peer)
        buffer_printf(out, ", with rank %s%s", collective->peer,
                      collective->ranks ? "" : " of its communicator");
    if (collective->tag)
        buffer_printf(out, "%s tag %s", collective->peer ? " and" : ", with", collective->tag);
    if (collective->shape)
        buffer_printf(out, ", with shape %s", collective->shape);
    if (collective->dtype)
        buffer_printf(out, "%s dtype %s", collective->shape ? " and" : ", with", collective->dtype);
}

void phrases_wait(const struct wait_record *wait, struct buffer *out)
{
    static const char *const types[] = {[WAIT_LOCK] = "lock",
                                        [WAIT_RLOCK] = "RLock",
                                        [WAIT_MUTEX] = "mutex",
                                        [WAIT_SEMAPHORE] = "semaphore"};
    if (wait->summary) {
        buffer_puts(out, wait->summary);
        return;
    }
    switch (wait->kind) {
    case WAIT_GPU:
        buffer_printf(out, "the GPU, in %s", wait->name);
        return;
    case WAIT_COLLECTIVE:
        buffer_printf(out, "%s, in %s",
                      wait->collective && wait->collective->peer ? "another rank"
                                                                 : "the other ranks",
                      wait->name);
        if (wait->collective)
            phrases_collective(wait->collective, out);
        return;
    case WAIT_WORKER:
        buffer_printf(out, "a batch from %s", wait->name);
        if (wait->holder_pid)
            buffer_printf(out, ", process %d", wait->holder_pid);
        if (wait->holder) {
            buffer_puts(out, ", ");
            phrases_stack(wait->holder, out);
        }
        return;
    case WAIT_WORLD:
        phrases_stack(wait->holder, out);
        buffer_puts(out, wait->action
                             ? " to let the other threads go on"
                             : " to stop, as all must for a garbage collection or the like");
        return;
    case WAIT_SLEEP:
        buffer_puts(out, "a timer");
        return;
    case WAIT_SIGNAL:
        phrases_object(wait, wait->type, out);
        if (wait->holder) {
            buffer_puts(out, ", whose coroutine runs on ");
            phrases_stack(wait->holder, out);
        }
        return;
    case WAIT_THREAD:
    case WAIT_TASK:
        if (wait->type && strcmp(wait->type, "OpenMP") == 0)
            buffer_puts(out, "OpenMP's threads, which stayed behind when this process was forked: "
                             "libgomp cannot run in a fork of a process that has used it");
        else
            tell_end(wait, out);
        return;
    case WAIT_FILE_LOCK:
    case WAIT_PIPE:
    case WAIT_SOCKET:
    case WAIT_CHILD:
    case WAIT_IO:
        process_wait_tell(wait, out);
        return;
    case WAIT_ONCE:
        buffer_puts(out, "the initializer of ");
        phrases_object(wait, wait->type, out);
        break;
    case WAIT_GIL:
        buffer_puts(out, "the GIL");
        break;
    case WAIT_IMPORT:
        buffer_puts(out, "the import lock");
        if (wait->name)
            buffer_printf(out, " of `%s`", wait->name);
        break;
    default:
        if (wait->type && text_starts_with(wait->type, "multiprocessing.")) {
            process_wait_tell(wait, out);
            return;
        }
        if (wait->kind == WAIT_MUTEX && wait->type)
            buffer_puts(out, "the buffer lock of ");
        phrases_object(wait, wait->type ? wait->type : types[wait->kind], out);
    }
    tell_holder(wait, out);
}
