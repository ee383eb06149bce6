#include "unwinder/cpython/libraries/future.h"

#include <inttypes.h>
#include <sys/param.h>

#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/object.h"

// No header declares the C classes, and a Future has grown within a series. So its state and a
// Task's own fields are found from its end, whose place its type gives.
enum { FUTURE_LOOP = 0, FUTURE_CALLBACK = 8, STATE_BEFORE_DICT = 16, STATE_BEFORE_END = 8 };
enum { TASK_WAITER = 0, TASK_COROUTINE = 8, TASK_NAME = 16 };

struct future_class {
    bool is_in_c, is_in_python, is_task;
    int state, task_fields;
};

static const struct future_class *class_of(struct cpython *py, const struct object_type *type)
{
    struct future_class *class = address_map_get(&py->future_classes, type->address);
    if (class)
        return class;
    class = arena_alloc(py->arena, sizeof(*class));
    address_map_put(py->arena, &py->future_classes, type->address, class);
    const struct object_type *base = object_base_named(py, type, "_asyncio.Future");
    if (!base) {
        class->is_in_python = dict_class_attribute(py, type->address, "_asyncio_future_blocking");
        return class;
    }
    int size = (int)cpython_small_field(py, base->address, py->at.type_basicsize, 2);
    int dict = (int16_t)cpython_small_field(py, base->address, py->at.type_dictoffset, 2);
    // Once the dict had left the structure, a task's count of cancellations came first.
    *class = (struct future_class){
        .is_in_c = true,
        .is_task = object_base_named(py, type, "_asyncio.Task"),
        .state = MAX(dict > 0 ? dict - STATE_BEFORE_DICT : size - STATE_BEFORE_END, 0),
        .task_fields = dict > 0 ? size : size + 8};
    return class;
}

static uint64_t first_item(struct cpython *py, uint64_t sequence)
{
    uint64_t items, count;
    return object_items(py, sequence, &items, &count) && count ? target_pointer(py->target, items)
                                                               : 0;
}

static void read_python_future(struct cpython *py, uint64_t object, struct future *ret)
{
    // Until it is done, its state is that of its class.
    uint64_t state = dict_attribute(py, object, "_state");
    *ret = (struct future){
        .is_done = state && !object_equals_text(py, state, "PENDING"),
        .loop = dict_attribute(py, object, "_loop"),
        .callback = first_item(py, first_item(py, dict_attribute(py, object, "_callbacks"))),
        .coroutine = dict_attribute(py, object, "_coro"),
        .waiter = object_or_null(py, dict_attribute(py, object, "_fut_waiter")),
        .name = dict_attribute(py, object, "_name")};
    ret->is_task = ret->coroutine;
}

bool future_read(struct cpython *py, uint64_t object, struct future *ret)
{
    const struct object_type *type = object_type_of(py, object);
    const struct future_class *class = type ? class_of(py, type) : NULL;
    if (class && class->is_in_python)
        read_python_future(py, object, ret);
    if (!class || !class->is_in_c)
        return class && class->is_in_python;
    *ret = (struct future){.is_task = class->is_task,
                           .is_done = cpython_small_field(py, object, class->state, 4),
                           .loop = object_word(py, object, FUTURE_LOOP),
                           .callback = object_word(py, object, FUTURE_CALLBACK)};
    if (class->is_task) {
        uint64_t fields = object + class->task_fields;
        ret->waiter = cpython_field(py, fields, TASK_WAITER);
        ret->coroutine = cpython_field(py, fields, TASK_COROUTINE);
        ret->name = cpython_since(py, 3, 8) ? cpython_field(py, fields, TASK_NAME) : 0;
    }
    return true;
}

const char *future_task_name(struct cpython *py, const struct future *task)
{
    // From 3.12 a task keeps just its number until its name is asked for.
    int64_t number;
    return object_integer(py, task->name, &number)
               ? arena_printf(py->arena, "Task-%" PRId64, number)
               : object_text(py, task->name);
}
