#include "unwinder/cpython/libraries/greenlet.h"

#include <string.h>

/** Every version has these words in this order. The stack's ends are addresses in the thread's. */
enum { STACK_START, STACK_STOP, STACK_COPY, STACK_SAVED, STACK_WORDS };

/** Where they are, and how many words on the frame object is. */
enum { OLD_FRAME = 7, NEW_FRAME = 6 };

/** From version 2 the object has just a list of weak references, a dict and a C++ object. */
enum { NEW_BODY_SIZE = 24, NEW_IMPLEMENTATION = 16, MAX_WORDS_BEFORE_STACK = 16 };

static const struct object_type *base_of(struct cpython *py, const struct object_type *type)
{
    return object_base_named(py, type, "greenlet.greenlet");
}

bool greenlet_is_type(struct cpython *py, const struct object_type *type)
{
    return base_of(py, type);
}

static bool read_at(struct cpython *py, uint64_t place, int frame_word, struct greenlet *ret)
{
    uint64_t words[STACK_WORDS], frame = cpython_field(py, place, 8 * frame_word);
    if (!target_read(py->target, place, words, sizeof(words)) || !words[STACK_START] ||
        words[STACK_START] >= words[STACK_STOP] ||
        words[STACK_SAVED] > words[STACK_STOP] - words[STACK_START] ||
        !words[STACK_COPY] != !words[STACK_SAVED])
        return false;
    const struct object_type *type = object_type_of(py, frame);
    if (!type || strcmp(type->name, "frame") != 0)
        return false;
    *ret = (struct greenlet){.frame = cpython_since(py, 3, 11)
                                          ? cpython_field(py, frame, py->at.frame_object_frame)
                                          : frame,
                             .stack = {words[STACK_START], words[STACK_SAVED], words[STACK_COPY]},
                             .is_main = words[STACK_STOP] == UINT64_MAX};
    return true;
}

bool greenlet_read(struct cpython *py, uint64_t object, struct greenlet *ret)
{
    const struct object_type *base = base_of(py, object_type_of(py, object));
    if (!base)
        return false;
    uint64_t body = object + py->at.object_sizeof;
    if (cpython_field(py, base->address, py->at.type_basicsize) !=
        (uint64_t)py->at.object_sizeof + NEW_BODY_SIZE)
        return read_at(py, body, OLD_FRAME, ret);
    // What comes before those words depends on the versions of both the library and Python.
    uint64_t implementation = cpython_field(py, body, NEW_IMPLEMENTATION);
    for (uint64_t word = 0; implementation && word < MAX_WORDS_BEFORE_STACK; word++)
        if (read_at(py, implementation + 8 * word, NEW_FRAME, ret))
            return true;
    return false;
}
