#include "unwinder/tasks/task_gevent.h"

#include <string.h>
#include <sys/param.h>

#include "unwinder/cpython/callable.h"
#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/libraries/deque.h"
#include "unwinder/cpython/libraries/greenlet.h"
#include "unwinder/cpython/variables.h"
#include "unwinder/support/text.h"
#include "unwinder/tasks/task_blocks.h"

enum { MAX_FIELDS = 48, MAX_WAITERS = 1 << 20, MAX_VISITS = 1 << 24, BATCH = 256 };

static const char linkables[] =
    "gevent._gevent_c_abstract_linkable.AbstractLinkable AbstractLinkable";
static const char queues[] = "gevent._gevent_cqueue.Queue gevent._gevent_cqueue.SimpleQueue "
                             "gevent._gevent_cqueue.Channel";
static const char watchers[] = "gevent.libev.corecext.watcher";
static const char timers[] = "gevent.libev.corecext.timer";
static const char callbacks[] = "gevent.libev.corecext.callback";
static const char waiters[] = "gevent._gevent_c_waiter.Waiter";

bool task_gevent_is_waker(struct cpython *py, const struct object_type *type)
{
    return object_base_named(py, type, linkables) || object_base_named(py, type, queues) ||
           object_base_named(py, type, watchers) || object_base_named(py, type, callbacks);
}

/** The words of a compiled class that are objects. Their order differs from release to release. */
struct fields {
    uint64_t items[MAX_FIELDS];
    size_t count;
};

static struct fields fields_of(struct cpython *py, uint64_t object)
{
    struct fields fields = {.count = 0};
    uint64_t type = cpython_field(py, object, py->at.object_type);
    uint64_t size = cpython_field(py, type, py->at.type_basicsize);
    for (uint64_t at = py->at.object_sizeof; at < size && at < 8UL * MAX_FIELDS; at += 8) {
        uint64_t word = target_pointer(py->target, object + at);
        if (target_mapping(py->target, word) && object_type_of(py, word))
            fields.items[fields.count++] = word;
    }
    return fields;
}

/** A Waiter has its hub and, while one is waiting, a greenlet. */
static struct task_entry *greenlet_of_waiter(struct task_set *set, uint64_t waiter)
{
    if (!object_is_a(set->py, waiter, waiters))
        return NULL;
    struct fields fields = fields_of(set->py, waiter);
    for (size_t i = 0; i < fields.count; i++)
        if (task_set_find(set, fields.items[i]) && !object_is_a(set->py, fields.items[i], "Hub"))
            return task_set_find(set, fields.items[i]);
    return NULL;
}

/** `link` is a Waiter, a pair that ends in one, or the `switch` of a Waiter or of a greenlet. */
static struct task_entry *woken_by(struct task_set *set, uint64_t link)
{
    struct cpython *py = set->py;
    struct callable method;
    uint64_t items, count;
    if (object_is(py, link, OBJECT_TUPLE) && object_items(py, link, &items, &count) && count == 2)
        return greenlet_of_waiter(set, target_pointer(py->target, items + 8));
    if (!callable_read(py, link, &method))
        return greenlet_of_waiter(set, link);
    if (strcmp(method.name, "switch") != 0)
        return NULL;
    struct task_entry *task = task_set_find(set, method.self);
    return task ? task : greenlet_of_waiter(set, method.self);
}

static const char *class_name(struct cpython *py, uint64_t object)
{
    const struct object_type *type = object_type_of(py, object);
    const char *dot = type ? strrchr(type->name, '.') : NULL;
    return dot ? dot + 1 : type ? type->name : "object";
}

static void add_wait(struct task_set *set, struct task_entry *task, uint64_t object)
{
    struct cpython *py = set->py;
    struct wait_record *wait = &task->stack.wait;
    struct task_entry *joined = task_set_find(set, object);
    task->wakers++;
    if (joined && (!wait->kind || wait->kind == WAIT_TASK))
        task_set_await(set, task, joined);
    else if (!wait->kind && greenlet_is_type(py, object_type_of(py, object)))
        wait->kind = WAIT_TASK;
    else if (!wait->kind)
        *wait = (struct wait_record){
            .kind = object_is_a(py, object, "gevent._gevent_c_semaphore.Semaphore") ? WAIT_SEMAPHORE
                                                                                    : WAIT_SIGNAL,
            .object = object,
            .type = class_name(py, object)};
}

/** Returns whether the rest of the list is worth reading: a queue's own items are not. */
static bool add_link(struct task_set *set, uint64_t object, uint64_t link, bool is_queue)
{
    struct task_entry *task = woken_by(set, link);
    if (task)
        add_wait(set, task, object);
    return ++set->visits < MAX_VISITS && (task || !is_queue);
}

static void read_links(struct task_set *set, uint64_t object)
{
    struct cpython *py = set->py;
    bool is_queue = object_is_a(py, object, queues);
    struct fields fields = fields_of(py, object);
    for (size_t field = 0; field < fields.count; field++) {
        uint64_t list = fields.items[field], items = 0, count = 0, batch[BATCH];
        bool goes_on = true;
        if (object_is(py, list, OBJECT_LIST))
            object_items(py, list, &items, &count);
        for (uint64_t i = 0; goes_on && i < MIN(count, MAX_WAITERS); i++)
            goes_on = add_link(set, object, target_pointer(py->target, items + 8 * i), is_queue);
        for (uint64_t first = 0; goes_on && (count = deque_items(py, list, first, BATCH, batch));
             first += count)
            for (uint64_t i = 0; goes_on && i < count; i++)
                goes_on = add_link(set, object, batch[i], is_queue);
    }
}

/** A Timeout's timer has the greenlet as an argument or, in older releases, its `throw` to call. */
static struct task_entry *interrupted_by(struct task_set *set, uint64_t field)
{
    struct callable method;
    uint64_t items, count;
    if (callable_read(set->py, field, &method))
        return strcmp(method.name, "throw") == 0 ? task_set_find(set, method.self) : NULL;
    return object_items(set->py, field, &items, &count) && count
               ? task_set_find(set, target_pointer(set->py->target, items))
               : NULL;
}

/** A watcher or a callback of the hub's loop keeps a function only while it is to call that. */
static void read_watcher(struct task_set *set, uint64_t watcher)
{
    struct cpython *py = set->py;
    struct fields fields = fields_of(py, watcher);
    for (size_t i = 0; i < fields.count; i++) {
        struct task_entry *woken = woken_by(set, fields.items[i]);
        struct task_entry *task = woken ? woken : interrupted_by(set, fields.items[i]);
        if (!task || task->stack.task_kind != TASK_GREENLET)
            continue;
        struct wait_record *wait = &task->stack.wait;
        if (object_is_a(py, watcher, callbacks))
            task->task.state = TASK_READY;
        else if (object_is_a(py, watcher, timers))
            task->has_deadline = true;
        if (!woken || wait->kind)
            continue;
        if (object_is_a(py, watcher, timers))
            wait->kind = WAIT_SLEEP;
        else if (object_is_a(py, watcher, "gevent.libev.corecext.child"))
            wait->kind = WAIT_CHILD;
        else if (object_is_a(py, watcher, "gevent.libev.corecext.io") &&
                 task->python.frames.count &&
                 strstr(text_basename(task->python.frames.items[0].code->file), "socket"))
            *wait = (struct wait_record){
                .kind = WAIT_SOCKET, .action = task_set_socket_action(task->python.frames.items)};
    }
}

static bool is_in_gevent(const struct python_frame *frame)
{
    return strstr(frame->code->file, "/gevent/");
}

/** An RLock of gevent's has its owner, and one of threading's has that greenlet's address. */
static const struct stack *owner_of(struct task_set *set, uint64_t lock)
{
    uint64_t owner = dict_attribute(set->py, lock, "_owner");
    int64_t address;
    const struct task_entry *task =
        task_set_find(set, object_integer(set->py, owner, &address) ? (uint64_t)address : owner);
    return task ? &task->stack : task_blocks_holder(set, lock);
}

/** Locks, and all of the patched `threading`, are made of semaphores. The frames tell which it is.
 */
static void refine_semaphore(struct task_set *set, struct task_entry *task)
{
    struct cpython *py = set->py;
    struct wait_record *wait = &task->stack.wait;
    if (object_is_a(py, wait->object, "LockType"))
        *wait = (struct wait_record){.kind = WAIT_LOCK,
                                     .object = wait->object,
                                     .holder = task_blocks_holder(set, wait->object)};
    vector_each (frame, &task->python.frames) {
        bool is_signal = task_set_frame_is(frame, "/threading.py", "wait wait_for join _wait*") ||
                         task_set_frame_is(frame, "/queue.py", "get put join");
        if (!is_signal && !is_in_gevent(frame) &&
            !task_set_frame_is(frame, "/threading.py", "acquire __enter__"))
            break;
        uint64_t self = variables_local(py, frame, "self");
        if (is_signal || (wait->kind == WAIT_SIGNAL && !is_in_gevent(frame)))
            *wait = (struct wait_record){
                .kind = WAIT_SIGNAL, .object = self, .type = class_name(py, self)};
        else if (object_is_a(py, self, "RLock _RLock"))
            *wait = (struct wait_record){
                .kind = WAIT_RLOCK, .object = self, .holder = owner_of(set, self)};
    }
}

static void settle(struct task_set *set, struct task_entry *task, bool knows_timers)
{
    struct wait_record *wait = &task->stack.wait;
    if (wait->kind == WAIT_SEMAPHORE && task->wakers == 1)
        refine_semaphore(set, task);
    // Any one of several may wake it, so tasks are named only if they are all that it waits on.
    if (wait->awaited.count != task->wakers)
        wait->awaited.count = 0;
    if (wait->awaited.count == 1)
        wait->holder = wait->awaited.items[--wait->awaited.count];
    wait->has_timeout = task->has_deadline;
    // A timer that was not seen may break a cycle.
    if (!knows_timers) {
        wait->holder = NULL;
        wait->awaited.count = 0;
    }
    if (task->task.state != TASK_SUSPENDED || !wait->kind)
        *wait = (struct wait_record){0};
}

void task_gevent_find_waits(struct task_set *set, const struct objects *wakers)
{
    struct cpython *py = set->py;
    vector_each (object, wakers)
        if (!object_is_a(py, *object, watchers) && !object_is_a(py, *object, callbacks))
            read_links(set, *object);
    vector_each (object, wakers)
        if (object_is_a(py, *object, watchers) || object_is_a(py, *object, callbacks))
            read_watcher(set, *object);
    // The loops that are built on cffi keep their timers in other ways.
    bool knows_timers = set->has_all_greenlets && set->visits < MAX_VISITS &&
                        threads_module_globals(py, "gevent.libev.corecext") &&
                        !threads_module_globals(py, "gevent._ffi.loop");
    vector_each (task, &set->entries)
        if ((*task)->stack.task_kind == TASK_GREENLET)
            settle(set, *task, knows_timers);
}
