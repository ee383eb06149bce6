#include "unwinder/cpython/exceptions.h"

#include <string.h>

#include "unwinder/cpython/object.h"

// After the object's header, in every version.
enum { TRACEBACK_NEXT = 0, TRACEBACK_FRAME = 8, TRACEBACK_OFFSET = 16 };
// After an exception's traceback.
enum { EXCEPTION_CONTEXT = 8, EXCEPTION_CAUSE = 16, EXCEPTION_HIDES_CONTEXT = 24 };
enum { MAX_TRACEBACK = 100000, MAX_GENERATORS = 10000 };

struct raised exceptions_from_object(struct cpython *py, uint64_t exception)
{
    if (!object_is(py, exception, OBJECT_EXCEPTION))
        return (struct raised){0};
    return (struct raised){
        cpython_field(py, exception, py->at.object_type), exception,
        object_or_null(py, cpython_field(py, exception, py->at.exception_traceback))};
}

struct raised exceptions_raised(struct cpython *py, uint64_t thread_state)
{
    if (!cpython_since(py, 3, 10))
        return (struct raised){0};
    uint64_t first = cpython_field(py, thread_state, py->at.thread_raised);
    if (cpython_since(py, 3, 12))
        return exceptions_from_object(py, first);
    return (struct raised){
        first, cpython_field(py, thread_state, py->at.thread_raised + 8),
        object_or_null(py, cpython_field(py, thread_state, py->at.thread_raised + 16))};
}

struct raised exceptions_handled(struct cpython *py, uint64_t thread_state)
{
    uint64_t item = cpython_field(py, thread_state, py->at.thread_handled);
    if (!cpython_since(py, 3, 7))
        return exceptions_from_object(py, item);
    // Each running generator adds an item. Before 3.11 the value is between a type and a traceback.
    int value = cpython_since(py, 3, 11) ? 0 : 8, previous = value ? 24 : 8;
    struct raised found = {0};
    for (int i = 0; item && !found.type && i < MAX_GENERATORS; i++) {
        found = exceptions_from_object(py, cpython_field(py, item, value));
        item = cpython_field(py, item, previous);
    }
    return found;
}

struct raised exceptions_cause(struct cpython *py, const struct raised *raised, bool *is_direct)
{
    if (!object_is(py, raised->value, OBJECT_EXCEPTION))
        return (struct raised){0};
    uint64_t links = raised->value + py->at.exception_traceback;
    struct raised cause = exceptions_from_object(py, cpython_field(py, links, EXCEPTION_CAUSE));
    *is_direct = cause.type;
    return cause.type || cpython_small_field(py, links, EXCEPTION_HIDES_CONTEXT, 1)
               ? cause
               : exceptions_from_object(py, cpython_field(py, links, EXCEPTION_CONTEXT));
}

const char *exceptions_class_name(struct cpython *py, uint64_t address)
{
    const struct object_type *type = object_type_at(py, address);
    const char *dot = type ? strrchr(type->name, '.') : NULL;
    return dot ? dot + 1 : type ? type->name : "";
}

bool exceptions_is_a(struct cpython *py, const struct raised *raised, const char *names)
{
    // OSError(2, ...) makes a subclass, so the object knows better.
    uint64_t own = exceptions_from_object(py, raised->value).type, bases[TYPE_MAX_BASES];
    size_t count = object_type_order(py, own ? own : raised->type, bases);
    for (size_t i = 0; i < count; i++)
        if (text_matches_any(exceptions_class_name(py, bases[i]), names))
            return true;
    return false;
}

struct python_stack exceptions_frames(struct cpython *py, uint64_t traceback)
{
    struct python_stack outwards = {0}, inwards = {0};
    for (int i = 0; traceback && i < MAX_TRACEBACK; i++) {
        uint64_t object = object_word(py, traceback, TRACEBACK_FRAME);
        struct python_frame frame;
        if (frames_read_one(py,
                            cpython_since(py, 3, 11)
                                ? cpython_field(py, object, py->at.frame_object_frame)
                                : object,
                            &frame) &&
            !frame.code->is_stub) {
            frame.offset = (int32_t)object_word(py, traceback, TRACEBACK_OFFSET);
            frame.line = code_line(py, frame.code, frame.offset);
            *vector_push(py->arena, &inwards.frames) = frame;
        }
        traceback = object_word(py, traceback, TRACEBACK_NEXT);
    }
    for (size_t i = inwards.frames.count; i--;)
        *vector_push(py->arena, &outwards.frames) = inwards.frames.items[i];
    return outwards;
}
