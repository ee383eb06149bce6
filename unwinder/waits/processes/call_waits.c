#include "unwinder/waits/processes/call_waits.h"

#include <sys/wait.h>

#include "unwinder/waits/processes/descriptor_waits.h"
#include "unwinder/waits/processes/library_waits.h"
#include "unwinder/waits/processes/wait_clues.h"

// Old headers lack this.
enum { WAIT_BY_DESCRIPTOR = 3 };

static void set_child(struct call_reading *reading, enum child_choice choice, int id)
{
    reading->wait.kind = WAIT_CHILD;
    reading->clues.child_choice = choice;
    reading->clues.child_id = id;
}

static void read_child_wait(struct call_reading *reading)
{
    const uint64_t *arguments = reading->call.arguments;
    int first = (int)arguments[0], second = (int)arguments[1];
    if (reading->call.kind == CALL_WAIT4 && first > 0)
        set_child(reading, CHILD_BY_PID, first);
    else if (reading->call.kind == CALL_WAIT4)
        set_child(reading, first == -1 ? CHILD_ANY : CHILD_BY_GROUP, (int)-(unsigned)first);
    else if (first == P_PID || first == P_PGID)
        set_child(reading, first == P_PID ? CHILD_BY_PID : CHILD_BY_GROUP, second);
    else if (first != WAIT_BY_DESCRIPTOR)
        set_child(reading, CHILD_ANY, 0);
    else
        descriptor_waits_read_process(reading, second);
}

static bool is_sleep(const struct blocked_call *call)
{
    return call->kind == CALL_SLEEP || call->kind == CALL_RESUMED ||
           (call->kind == CALL_SELECT && !(int)call->arguments[0]);
}

/** Python's library also waits for a child by polling, or through a pipe that the child holds. */
static bool read_polled_child(struct call_reading *reading, struct cpython *py,
                              const struct thread *thread)
{
    const struct blocked_call *call = &reading->call;
    int pid = is_sleep(call) || descriptor_waits_is_poll(call->kind)
                  ? library_waits_child(py, &thread->python)
                  : 0;
    if (pid > 0) {
        set_child(reading, CHILD_BY_PID, pid);
        reading->wait.has_timeout = is_sleep(call) || descriptor_waits_poll_has_timeout(call);
    }
    return pid > 0;
}

/** The `filelock` package sleeps between its tries, with the file closed. */
static bool read_polled_file_lock(struct call_reading *reading, struct cpython *py,
                                  const struct thread *thread)
{
    struct arena *arena = reading->arena;
    bool has_timeout;
    const char *path = is_sleep(&reading->call)
                           ? library_waits_locked_file(py, &thread->python, &has_timeout)
                           : NULL;
    if (!path)
        return false;
    if (*path != '/' && reading->target->directory)
        path = arena_printf(arena, "%s/%s", reading->target->directory, path);
    // The target opens it many times a second, so its file system is not hung.
    AUTO_FREE char *real = reading->mounts ? realpath(path, NULL) : NULL;
    reading->wait = (struct wait_record){.kind = WAIT_FILE_LOCK,
                                         .action = ACTION_WRITE,
                                         .type = "flock",
                                         .name = path,
                                         .has_timeout = has_timeout};
    reading->clues.file_lock = (struct file_lock){FILE_LOCK_FLOCK, true, 0, UINT64_MAX};
    vector_push(arena, &reading->clues.watched)->descriptor =
        (struct descriptor){.number = -1, .link = real ? arena_strdup(arena, real) : path};
    return true;
}

static void read_call(struct capture *capture, const struct thread *thread,
                      struct call_reading *reading)
{
    enum call_kind kind = reading->call.kind;
    if (kind == CALL_WAIT4 || kind == CALL_WAITID) {
        read_child_wait(reading);
        return;
    }
    if (read_polled_child(reading, &capture->python, thread) ||
        read_polled_file_lock(reading, &capture->python, thread))
        return;
    // The service threads of native libraries poll all their lives.
    if (descriptor_waits_is_poll(kind) && !thread->python.frames.count &&
        capture->python.state == CPYTHON_RUNNING)
        return;
    descriptor_waits_read(reading);
    if (!reading->wait.has_descriptor || reading->wait.other_descriptors)
        return;
    const char *type;
    reading->clues.owner = library_waits_shared_object(&capture->python, &thread->python, &type);
    if (reading->clues.owner) {
        reading->wait.type = type;
        reading->wait.name = NULL;
        // multiprocessing sets none on its connections.
        reading->clues.may_have_socket_timeout = false;
    }
}

void call_waits_read(struct capture *capture)
{
    struct target *target = capture->target;
    struct mounts mounts = {.arena = capture->arena};
    vector_each (thread, &capture->threads) {
        struct call_reading reading = {.target = target,
                                       .arena = capture->arena,
                                       .mounts = target->is_local_process ? &mounts : NULL,
                                       .is_uninterruptible = thread->os.is_uninterruptible};
        if (thread->stack.wait.kind || !blocked_call_of(target, &thread->os, &reading.call))
            continue;
        mounts.tid = thread->os.tid;
        read_call(capture, thread, &reading);
        if (!reading.wait.kind)
            continue;
        thread->stack.wait = reading.wait;
        thread->stack.wait.clues =
            arena_copy(capture->arena, &reading.clues, sizeof(reading.clues));
    }
}
