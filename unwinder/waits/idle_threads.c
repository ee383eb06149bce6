#include "unwinder/waits/idle_threads.h"

#include <stdlib.h>
#include <string.h>

#include "unwinder/support/text.h"
#include "unwinder/target/blocked_call.h"
#include "unwinder/target/proc/descriptor.h"
#include "unwinder/target/proc/procfs.h"
#include "unwinder/target/proc/sockets.h"
#include "unwinder/waits/processes/wait_clues.h"

enum { MAX_INNER_FRAMES = 8, MAX_EPOLLED = 64, MAX_DESCRIPTORS = 1000 };

/** The functions that take a service's next task, and that then call the task's own code. */
static const struct {
    const char *file, *functions;
} service_loops[] = {
    {"/multiprocessing/pool.py", "worker"},
    {"/multiprocess/pool.py", "worker"},
    {"/multiprocessing/forkserver.py", "main"},
    {"/resource_tracker.py", "main"},
    {"/semaphore_tracker.py", "main"},
    {"/concurrent/futures/process.py", "_process_worker"},
    {"/concurrent/futures/thread.py", "_worker"},
    {"/loky/process_executor.py", "_process_worker"},
    {"/torch/utils/data/_utils/worker.py", "_worker_loop"},
    {"/gunicorn/arbiter.py", "sleep wait_for_signals"},
};

/** Whether the frame is one of those by which Python's library takes an item from a queue. */
static bool takes_item(const struct python_frame *frame)
{
    return text_matches_any(text_basename(frame->code->file),
                            "queues.py queue.py connection.py synchronize.py selectors.py "
                            "threading.py") &&
           text_matches_any(frame->code->name, "get recv* _recv* poll _poll wait select __enter__");
}

static bool awaits_task(const struct python_stack *stack)
{
    const struct python_frame *frame = stack->frames.items, *end = vector_end(&stack->frames);
    for (int i = 0; frame < end && i < MAX_INNER_FRAMES && takes_item(frame); i++)
        frame++;
    // A task that is a built-in function has no frame, and is called by a worker's loop itself.
    bool calls_tasks = frame == stack->frames.items && frame < end &&
                       text_matches_any(frame->code->name, "worker _process_worker");
    for (size_t i = 0; frame < end && !calls_tasks && i < COUNT_OF(service_loops); i++)
        if (text_ends_with(frame->code->file, service_loops[i].file) &&
            text_matches_any(frame->code->name, service_loops[i].functions))
            return true;
    return false;
}

static bool is_listening(struct sockets *sockets, const struct descriptor *descriptor)
{
    struct socket_end end = {0};
    if (descriptor->kind == DESCRIPTOR_SOCKET)
        sockets_describe(sockets, descriptor, &end);
    return end.is_listening;
}

static bool epolls_listener(struct sockets *sockets, int tid, int epoll)
{
    AUTO_BUFFER struct buffer details = {0};
    struct mounts mounts = {.arena = sockets->arena, .tid = tid};
    struct descriptor watched;
    descriptor_read_details(tid, epoll, &details);
    const char *at = buffer_text(&details);
    for (int i = 0; i < MAX_EPOLLED && (at = strstr(at, "\ntfd:")); i++)
        if (descriptor_read(&mounts, (int)strtol(at += strlen("\ntfd:"), NULL, 10), &watched) &&
            is_listening(sockets, &watched))
            return true;
    return false;
}

static bool awaits_client(struct capture *capture, struct sockets *sockets,
                          const struct thread *thread, const struct blocked_call *call)
{
    const struct wait_clues *clues = thread->stack.wait.clues;
    if (call->kind == CALL_ACCEPT)
        return true;
    // Reading the kernel's tables of sockets is too slow for each of a debugger's stops.
    if (!capture->options.listeners || !capture->target->is_local_process)
        return false;
    if (call->kind == CALL_EPOLL)
        return epolls_listener(sockets, thread->os.tid, (int)call->arguments[0]);
    for (size_t i = 0; clues && i < clues->watched.count; i++)
        if (is_listening(sockets, &clues->watched.items[i].descriptor))
            return true;
    return false;
}

/** Whether the thread's process, or one that it has started, has a listening socket. */
static bool tree_listens(struct sockets *sockets, int tid, int *budget)
{
    struct arena *arena = sockets->arena;
    struct mounts mounts = {.arena = arena, .tid = tid};
    struct descriptor descriptor;
    procfs_each (fd, "/proc/%d/fd", tid)
        if (--*budget > 0 && descriptor_read(&mounts, fd.number, &descriptor) &&
            is_listening(sockets, &descriptor))
            return true;
    struct numbers children = {0};
    procfs_children(arena, tid, &children);
    vector_each (child, &children)
        if (--*budget > 0 && tree_listens(sockets, *child, budget))
            return true;
    return false;
}

void idle_threads_find(struct capture *capture)
{
    AUTO_ARENA struct arena arena = {0};
    struct sockets sockets = {.arena = &arena};
    int budget = MAX_DESCRIPTORS;
    vector_each (thread, &capture->threads) {
        struct blocked_call call;
        // The service threads of native libraries listen all their lives.
        if ((!thread->python.frames.count && capture->python.state == CPYTHON_RUNNING) ||
            thread->stack.gil != GIL_UNKNOWN ||
            !blocked_call_of(capture->target, &thread->os, &call))
            continue;
        thread->stack.awaits_server =
            thread->stack.wait.kind == WAIT_CHILD && capture->options.listeners &&
            capture->target->is_local_process && tree_listens(&sockets, thread->os.tid, &budget);
        thread->stack.idleness = awaits_task(&thread->python)                      ? IDLE_FOR_TASK
                                 : awaits_client(capture, &sockets, thread, &call) ? IDLE_FOR_CLIENT
                                                                                   : IDLE_NOT;
    }
}
