#include "unwinder/waits/processes/library_waits.h"

#include <string.h>

#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/object.h"
#include "unwinder/cpython/variables.h"
#include "unwinder/support/source_path.h"
#include "unwinder/support/text.h"

enum { MAX_FRAMES = 10 };

static bool is_multiprocessings(const struct python_frame *frame, const char *files)
{
    return frames_is_in(frame, files, "*") && strstr(frame->code->file, "/multiprocessing/");
}

int library_waits_child(struct cpython *py, const struct python_stack *stack)
{
    for (size_t i = 0; i < stack->frames.count && i < MAX_FRAMES; i++) {
        const struct python_frame *frame = &stack->frames.items[i];
        if (frames_is_in(frame, "selectors.py", "*") || is_multiprocessings(frame, "connection.py"))
            continue;
        int64_t pid;
        bool is_library = is_multiprocessings(frame, "popen_* forking.py") ||
                          (frames_is_in(frame, "subprocess.py", "*") &&
                           source_path_is_in_library(frame->code->file));
        return is_library && text_matches_any(frame->code->name, "wait _wait* poll") &&
                       object_integer(py, dict_attribute(py, variables_self(py, frame), "pid"),
                                      &pid)
                   ? (int)pid
                   : 0;
    }
    return 0;
}

/** The first of `names` that the object's class or one of its bases has; or NULL. */
static const char *class_among(struct cpython *py, uint64_t object, const char *names)
{
    const struct object_type *type = object_base_named(py, object_type_of(py, object), names);
    return type ? type->name : NULL;
}

const char *library_waits_locked_file(struct cpython *py, const struct python_stack *stack,
                                      bool *has_timeout)
{
    const struct python_frame *frame = stack->frames.items;
    if (!stack->frames.count || !strstr(frame->code->file, "/filelock") ||
        !object_is_a(py, variables_self(py, frame), "UnixFileLock"))
        return NULL;
    // A negative timeout means none. The bits of a negative float are a negative integer too.
    uint64_t timeout = variables_local(py, frame, "timeout");
    int64_t number;
    if (!object_integer(py, timeout, &number))
        number = (int64_t)cpython_field(py, timeout, py->at.float_value);
    *has_timeout = number >= 0;
    return object_text(py, variables_local(py, frame, "lock_filename"));
}

uint64_t library_waits_shared_object(struct cpython *py, const struct python_stack *stack,
                                     const char **type)
{
    uint64_t outermost = 0;
    for (size_t i = 0; i < stack->frames.count && i < MAX_FRAMES; i++) {
        const struct python_frame *frame = &stack->frames.items[i];
        if (frames_is_in(frame, "selectors.py", "*"))
            continue;
        // A Barrier has the methods of threading's.
        if (!is_multiprocessings(frame, "connection.py queues.py synchronize.py") &&
            !(outermost && frames_is_in(frame, "threading.py", "*")))
            break;
        uint64_t self = variables_self(py, frame);
        const char *name = class_among(py, self,
                                       "Queue SimpleQueue JoinableQueue Connection Lock RLock "
                                       "Semaphore BoundedSemaphore Condition Event Barrier");
        if (name) {
            outermost = self;
            *type = arena_printf(py->arena, "multiprocessing.%s", name);
        }
    }
    return outermost;
}
