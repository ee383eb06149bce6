#include "unwinder/capture/call_waits.h"

#include <sys/wait.h>

#include "unwinder/capture/descriptor_waits.h"
#include "unwinder/capture/library_waits.h"
#include "unwinder/capture/wait_clues.h"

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

/** Python's library also waits for a child by polling, or through a pipe that the child holds. */
static bool read_polled_child(struct call_reading *reading, struct cpython *py,
                              const struct thread *thread)
{
    enum call_kind kind = reading->call.kind;
    bool is_sleep = kind == CALL_SLEEP || kind == CALL_RESUMED;
    if (!is_sleep && !descriptor_waits_is_poll(kind))
        return false;
    int pid = library_waits_child(py, &thread->python);
    if (pid > 0) {
        set_child(reading, CHILD_BY_PID, pid);
        reading->wait.has_timeout = is_sleep || descriptor_waits_poll_has_timeout(&reading->call);
    }
    return pid > 0;
}

static void read_call(struct capture *capture, const struct thread *thread,
                      struct call_reading *reading)
{
    enum call_kind kind = reading->call.kind;
    if (kind == CALL_WAIT4 || kind == CALL_WAITID) {
        read_child_wait(reading);
        return;
    }
    if (read_polled_child(reading, &capture->python, thread))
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
