#include "unwinder/tasks/task_asyncio.h"

#include <inttypes.h>
#include <string.h>

#include "unwinder/cpython/callable.h"
#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/generator.h"
#include "unwinder/cpython/libraries/task_list.h"
#include "unwinder/cpython/set.h"
#include "unwinder/cpython/variables.h"
#include "unwinder/tasks/task_blocks.h"

enum { MAX_NESTING = 8, MAX_VISITS = 8 * TASK_LIST_LIMIT };

static void add_task(struct task_set *set, uint64_t object)
{
    struct future future, waiter;
    if (!future_read(set->py, object, &future) || !future.is_task) {
        // A weak reference to a task that has gone holds None.
        if (object_or_null(set->py, object))
            target_warn(set->py->target, "some of asyncio's tasks cannot be read, and are missing");
        return;
    }
    struct task_entry *task = future.is_done ? NULL : task_set_add(set, TASK_ASYNCIO, object);
    if (!task)
        return;
    task->future = future;
    task->stack.name = future_task_name(set->py, &future);
    if (generator_read_chain(set->py, set->arena, future.coroutine, &task->python) ==
        GENERATOR_RUNNING)
        task->task.state = TASK_RUNNING;
    else if (!future.waiter || (future_read(set->py, future.waiter, &waiter) && waiter.is_done))
        task->task.state = TASK_READY;
}

void task_asyncio_read(struct task_set *set)
{
    struct objects objects = {0};
    task_list_read(set->py, set->capture->modules, &set->capture->states, set->arena, &objects);
    vector_each (object, &objects)
        add_task(set, *object);
}

static bool visit_within(struct task_set *set, struct task_entry *task, uint64_t object,
                         task_visitor *visit, int depth)
{
    struct cpython *py = set->py;
    struct task_entry *found = task_set_find(set, object);
    if (depth > MAX_NESTING || ++set->visits > MAX_VISITS)
        return false;
    if (found) {
        visit(set, task, found);
        return true;
    }
    struct future future;
    if (future_read(py, object, &future))
        return future.is_done ||
               visit_within(set, task, dict_attribute(py, object, "_children"), visit, depth + 1);
    uint64_t items, count;
    bool is_set = object_is(py, object, OBJECT_SET),
         is_list = object_items(py, object, &items, &count);
    bool has_only_tasks = is_set || is_list;
    struct set_walk walk = set_walk_start(py, is_set ? object : 0);
    for (uint64_t item; set->visits < MAX_VISITS && set_walk_next(&walk, &item);)
        has_only_tasks &= visit_within(set, task, item, visit, depth + 1);
    for (uint64_t i = 0; is_list && i < count && set->visits < MAX_VISITS; i++)
        has_only_tasks &=
            visit_within(set, task, target_pointer(py->target, items + 8 * i), visit, depth + 1);
    return has_only_tasks && set->visits < MAX_VISITS;
}

bool task_asyncio_visit(struct task_set *set, struct task_entry *task, uint64_t object,
                        task_visitor *visit)
{
    return visit_within(set, task, object, visit, 0);
}

static void wait_for_tasks(struct task_set *set, struct task_entry *task, const char *type,
                           uint64_t tasks, bool needs_all)
{
    struct wait_record *wait = &task->stack.wait;
    *wait = (struct wait_record){.kind = WAIT_TASK, .type = type, .needs_all = needs_all};
    // If a future that is no task could end the wait, the tasks are not all that it hangs on.
    if (!task_asyncio_visit(set, task, tasks, task_set_await) && !needs_all)
        wait->awaited.count = 0;
    if (wait->awaited.count == 1)
        wait->holder = wait->awaited.items[--wait->awaited.count];
    wait->needs_all = needs_all && wait->awaited.count;
}

static bool is_in(const struct python_frame *frame, const char *file, const char *functions)
{
    return task_set_frame_is(frame, file, functions) && strstr(frame->code->file, "/asyncio/");
}

static void wait_for_lock(struct task_set *set, struct task_entry *task, uint64_t lock)
{
    bool is_lock = object_is_a(set->py, lock, "Lock");
    task->stack.wait = (struct wait_record){.kind = is_lock ? WAIT_LOCK : WAIT_SEMAPHORE,
                                            .object = lock,
                                            .type = is_lock ? "asyncio.Lock" : "asyncio.Semaphore"};
}

/** A Queue's join() waits on an Event, and a Barrier on a Condition. The user knows the outer. */
static void wait_for_signal(struct task_set *set, struct task_entry *task)
{
    const struct python_frame *frame = task->python.frames.items,
                              *end = vector_end(&task->python.frames);
    while (frame + 1 < end && (is_in(frame + 1, "/locks.py", "wait wait_for _wait _block") ||
                               is_in(frame + 1, "/queues.py", "join")))
        frame++;
    uint64_t self = variables_local(set->py, frame, "self");
    const struct object_type *type = object_type_of(set->py, self);
    if (frame + 1 < end && is_in(frame + 1, "/tasks.py", "_wait_for_one"))
        task->stack.wait = (struct wait_record){.kind = WAIT_TASK, .type = "as_completed"};
    else if (type)
        task->stack.wait =
            (struct wait_record){.kind = WAIT_SIGNAL, .object = self, .type = type->name};
}

/** As the socket module gives it: a path, or a tuple that begins with a host and a port. */
static const char *address_text(struct cpython *py, uint64_t address)
{
    uint64_t items, count;
    int64_t port;
    if (!object_items(py, address, &items, &count)) {
        const char *path = object_text(py, address);
        return path && *path ? path : NULL;
    }
    const char *host = count > 1 ? object_text(py, target_pointer(py->target, items)) : NULL;
    if (!host || !object_integer(py, target_pointer(py->target, items + 8), &port))
        return NULL;
    return arena_printf(py->arena, strchr(host, ':') ? "[%s]:%" PRId64 : "%s:%" PRId64, host, port);
}

static void wait_for_stream(struct task_set *set, struct task_entry *task, uint64_t transport,
                            enum wait_action action)
{
    struct cpython *py = set->py;
    uint64_t extra = dict_attribute(py, transport, "_extra");
    if (dict_lookup(py, extra, "pipe"))
        task->stack.wait = (struct wait_record){.kind = WAIT_PIPE, .action = action};
    else if (dict_lookup(py, extra, "socket"))
        task->stack.wait =
            (struct wait_record){.kind = WAIT_SOCKET,
                                 .action = action,
                                 .detail = address_text(py, dict_lookup(py, extra, "peername"))};
}

static void wait_for_child(struct task_set *set, struct task_entry *task, uint64_t transport)
{
    struct wait_record *wait = &task->stack.wait;
    const struct target *target = set->py->target;
    int64_t pid;
    *wait = (struct wait_record){.kind = WAIT_CHILD};
    // In a pid namespace, the number that the program has would be another process's to us.
    if (object_integer(set->py, dict_attribute(set->py, transport, "_pid"), &pid) && pid > 0 &&
        pid <= INT32_MAX && target_inner_pid(target) == target->pid)
        vector_push(set->arena, &wait->peers)->pid = wait->holder_pid = (int)pid;
}

static void find_input_or_output(struct task_set *set, struct task_entry *task)
{
    struct cpython *py = set->py;
    const struct python_frame *frame = task->python.frames.items;
    if (is_in(frame, "/streams.py", "_wait_for_data"))
        wait_for_stream(set, task,
                        dict_attribute(py, variables_local(py, frame, "self"), "_transport"),
                        ACTION_READ);
    else if (is_in(frame, "/streams.py", "_drain_helper") && task->python.frames.count > 1)
        wait_for_stream(set, task,
                        dict_attribute(py, variables_local(py, frame + 1, "self"), "_transport"),
                        ACTION_WRITE);
    else if (is_in(frame, "/selector_events.py", "sock_recv* sock_send* sock_accept sock_connect"))
        task->stack.wait =
            (struct wait_record){.kind = WAIT_SOCKET,
                                 .action = task_set_socket_action(frame),
                                 .detail = address_text(py, variables_local(py, frame, "address"))};
    else if (is_in(frame, "/base_subprocess.py", "_wait"))
        wait_for_child(set, task, variables_local(py, frame, "self"));
}

/** Most of asyncio's calls wait on a plain future of their own, so their frames must tell. */
static void find_by_frame(struct task_set *set, struct task_entry *task)
{
    struct cpython *py = set->py;
    const struct python_frame *frame = task->python.frames.items;
    if (is_in(frame, "/tasks.py", "sleep")) {
        task->stack.wait = (struct wait_record){.kind = WAIT_SLEEP, .has_timeout = true};
    } else if (is_in(frame, "/locks.py", "acquire")) {
        wait_for_lock(set, task, variables_local(py, frame, "self"));
    } else if (is_in(frame, "/locks.py", "wait") || is_in(frame, "/queues.py", "get put")) {
        wait_for_signal(set, task);
    } else if (is_in(frame, "/taskgroups.py", "__aexit__ _aexit")) {
        wait_for_tasks(set, task, "TaskGroup",
                       dict_attribute(py, variables_local(py, frame, "self"), "_tasks"), true);
    } else if (is_in(frame, "/tasks.py", "_wait")) {
        bool takes_first =
            object_equals_text(py, variables_local(py, frame, "return_when"), "FIRST_COMPLETED");
        wait_for_tasks(set, task, "wait", variables_local(py, frame, "fs"), !takes_first);
        task->stack.wait.has_timeout = object_or_null(py, variables_local(py, frame, "timeout"));
    } else {
        find_input_or_output(set, task);
    }
}

static void find_by_future(struct task_set *set, struct task_entry *task, uint64_t object,
                           int depth)
{
    struct cpython *py = set->py;
    struct future future = {0};
    struct callable callback = {.name = ""};
    if (future_read(py, object, &future) && !callable_read(py, future.callback, &callback))
        callback.name = "";
    // shield() and run_in_executor() each give a future that stands for another.
    bool is_shield = strcmp(callback.name, "_outer_done_callback") == 0;
    bool is_chained = strcmp(callback.name, "_call_check_cancel") == 0;
    uint64_t inner =
        is_shield || is_chained
            ? callable_free_variable(py, future.callback, is_shield ? "inner" : "source")
            : 0;
    const struct stack *worker = address_map_get(&set->executors, object);
    const struct object_type *type = object_type_of(py, object);
    if (inner && depth < MAX_NESTING)
        find_by_future(set, task, inner, depth + 1);
    else if (future.is_task)
        wait_for_tasks(set, task, NULL, object, true);
    else if (object_is_a(py, object, "_GatheringFuture"))
        wait_for_tasks(set, task, "gather", object, true);
    else if (worker)
        task->stack.wait =
            (struct wait_record){.kind = WAIT_THREAD, .type = "executor", .holder = worker};
    else if (type)
        task->stack.wait =
            (struct wait_record){.kind = WAIT_SIGNAL, .object = object, .type = "Future"};
}

void task_asyncio_find_wait(struct task_set *set, struct task_entry *task)
{
    const struct python_frame *frame = task->python.frames.items;
    uint64_t future = task->future.waiter;
    if (task->python.frames.count) {
        find_by_frame(set, task);
        if (is_in(frame, "/tasks.py", "wait_for _cancel_and_wait"))
            future = variables_local(set->py, frame, "fut");
        // Without a timeout, or from 3.12, wait_for() awaits just what it was given.
        if (!future_read(set->py, future, &(struct future){0}))
            future = task->future.waiter;
    }
    if (!task->stack.wait.kind)
        find_by_future(set, task, future, 0);
}

void task_asyncio_find_holder(struct task_set *set, struct task_entry *task)
{
    struct wait_record *wait = &task->stack.wait;
    const struct python_stack *python = &task->python;
    if (wait->kind != WAIT_LOCK)
        return;
    wait->holder = task_blocks_holder(set, wait->object);
    // A task that calls acquire() inside its own block has let the lock go, or uses it as a signal.
    if (wait->holder == &task->stack &&
        (python->frames.count < 2 || !is_in(&python->frames.items[1], "/locks.py", "__aenter__")))
        wait->holder = NULL;
}
