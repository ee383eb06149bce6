#include "unwinder/cpython/repr/object_name.h"

#include <inttypes.h>
#include <string.h>

#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/object.h"
#include "unwinder/cpython/repr/repr.h"
#include "unwinder/cpython/threads.h"
#include "unwinder/cpython/variables.h"
#include "unwinder/support/source_path.h"

enum { MAX_FRAMES = 24, MAX_DEPTH = 2, MAX_ITEMS = 1000, MAX_VISITS = 20000 };

struct search {
    struct cpython *py;
    uint64_t wanted;
    int visits;
};

static const char *path_from(struct search *search, uint64_t object, int depth);

static const char *path_through_items(struct search *search, uint64_t sequence, int depth)
{
    struct cpython *py = search->py;
    uint64_t items = 0, count;
    object_items(py, sequence, &items, &count);
    for (uint64_t i = 0; i < count && i < MAX_ITEMS; i++) {
        const char *rest = path_from(search, target_pointer(py->target, items + 8 * i), depth);
        if (rest)
            return arena_printf(py->arena, "[%" PRIu64 "]%s", i, rest);
    }
    return NULL;
}

/** `prefix` goes before an attribute's name. If it is NULL, the keys are subscripts. */
static const char *path_through(struct search *search, struct dict_walk *walk, const char *prefix,
                                int depth)
{
    struct arena *arena = search->py->arena;
    for (uint64_t key, value; walk->index < MAX_ITEMS && dict_walk_next(walk, &key, &value);) {
        const char *rest = path_from(search, value, depth);
        if (!rest)
            continue;
        const char *name = prefix ? object_text(search->py, key) : NULL;
        if (name)
            return arena_printf(arena, "%s%s%s", prefix, name, rest);
        AUTO_BUFFER struct buffer subscript = {0};
        repr_append(search->py, key, &repr_argument, &subscript);
        return arena_printf(arena, "[%s]%s", buffer_text(&subscript), rest);
    }
    return NULL;
}

/** What to write after the object's name to reach the wanted one in `depth` steps; or NULL. */
static const char *path_from(struct search *search, uint64_t object, int depth)
{
    struct cpython *py = search->py;
    if (!depth)
        return object == search->wanted ? "" : NULL;
    const struct object_type *type =
        ++search->visits < MAX_VISITS ? object_type_of(py, object) : NULL;
    if (!type || type->kind == OBJECT_MODULE || type->kind == OBJECT_FUNCTION)
        return NULL;
    if (type->kind == OBJECT_LIST || type->kind == OBJECT_TUPLE)
        return path_through_items(search, object, depth - 1);
    struct dict_walk walk;
    if (type->kind == OBJECT_DICT) {
        dict_walk_start(py, object, &walk);
        return path_through(search, &walk, NULL, depth - 1);
    }
    struct slot_walk slots = {.py = py, .object = object};
    const char *name, *rest;
    for (uint64_t value; dict_next_slot(&slots, &name, &value);)
        if (name && (rest = path_from(search, value, depth - 1)))
            return arena_printf(py->arena, ".%s%s", name, rest);
    dict_walk_attributes(py, object, &walk);
    return path_through(search, &walk, ".", depth - 1);
}

static const char *name_among_globals(struct search *search, uint64_t globals, int depth)
{
    struct dict_walk walk;
    dict_walk_start(search->py, globals, &walk);
    return path_through(search, &walk, "", depth);
}

static const char *name_among_locals(struct search *search, const struct python_frame *frame,
                                     int depth)
{
    struct variables variables = {0};
    variables_read(search->py, frame, &variables);
    vector_each (variable, &variables.list) {
        const char *rest = path_from(search, variable->object, depth);
        if (rest && (*rest || strcmp(variable->name, "self") != 0))
            return arena_printf(search->py->arena, "%s%s", variable->name, rest);
    }
    return NULL;
}

/** The shortest path wins. Of plain names, a global one: it means the same in every thread. */
static const char *name_in(struct search *search, const struct python_stack *stack,
                           bool in_libraries)
{
    for (int depth = 0; depth <= MAX_DEPTH; depth++) {
        for (size_t i = 0; i < stack->frames.count && i < MAX_FRAMES; i++) {
            const struct python_frame *frame = &stack->frames.items[i];
            if (source_path_is_in_library(frame->code->file) != in_libraries)
                continue;
            uint64_t globals =
                cpython_field(search->py, frame->address, search->py->at.frame_globals);
            const char *name = depth ? NULL : name_among_globals(search, globals, 0);
            if (name || (name = name_among_locals(search, frame, depth)) ||
                (depth && (name = name_among_globals(search, globals, depth))))
                return name;
        }
    }
    return NULL;
}

const char *object_name_find(struct cpython *py, const struct python_stack *stack, uint64_t object)
{
    const char *name = name_in(&(struct search){.py = py, .wanted = object}, stack, false);
    for (int depth = 0; !name && depth <= MAX_DEPTH; depth++)
        name = name_among_globals(&(struct search){.py = py, .wanted = object},
                                  threads_module_globals(py, "__main__"), depth);
    return name ? name : name_in(&(struct search){.py = py, .wanted = object}, stack, true);
}
