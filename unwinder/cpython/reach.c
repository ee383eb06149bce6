#include "unwinder/cpython/reach.h"

#include <sys/param.h>

#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/object.h"
#include "unwinder/cpython/variables.h"
#include "unwinder/support/source_path.h"
#include "unwinder/support/text.h"

enum { MAX_STEPS = 300000, MAX_OBJECT_SIZE = 512, MAX_NAMES = 1024, MAX_NESTING = 8 };
enum { TYPE_FLAG_GC = 1 << 14, DEQUE_BLOCK_ITEMS = 64 };

static const char releasing_names[] = "release release_lock __exit__";

struct reached {
    uint64_t object;
    bool is_held;
};

static bool has_steps(struct reach *reach)
{
    return ++reach->steps < MAX_STEPS;
}

static void add(struct reach *reach, uint64_t object, bool is_held)
{
    struct address_map *seen = is_held ? &reach->held : &reach->named;
    if (!object || address_map_get(&reach->held, object) || address_map_get(seen, object) ||
        !target_mapping(reach->py->target, object) || !object_type_of(reach->py, object))
        return;
    address_map_put(&reach->arena, seen, object, reach);
    *vector_push(&reach->arena, &reach->pending) = (struct reached){object, is_held};
}

/** The user's code reaches the globals that it names, and those names in the modules among them. */
static void add_named(struct reach *reach, const struct code *code, uint64_t globals, int nesting)
{
    struct cpython *py = reach->py;
    uint64_t names, count, constants;
    if (!code || source_path_is_in_library(code->file) || nesting == MAX_NESTING ||
        !object_items(py, cpython_field(py, code->address, py->at.code_names), &names, &count))
        return;
    count = MIN(count, MAX_NAMES);
    for (uint64_t i = 0; i < count && has_steps(reach); i++) {
        const char *name = object_text(py, target_pointer(py->target, names + 8 * i));
        uint64_t value = name ? dict_lookup(py, globals, name) : 0;
        reach->calls_release |= name && text_matches_any(name, releasing_names);
        add(reach, value, false);
        uint64_t inner =
            object_is(py, value, OBJECT_MODULE) ? cpython_field(py, value, py->at.module_dict) : 0;
        const char *file = inner ? object_text(py, dict_lookup(py, inner, "__file__")) : NULL;
        for (uint64_t j = 0;
             file && !source_path_is_in_library(file) && j < count && has_steps(reach); j++)
            if ((name = object_text(py, target_pointer(py->target, names + 8 * j))))
                add(reach, dict_lookup(py, inner, name), false);
    }
    object_items(py, cpython_field(py, code->address, py->at.code_constants), &constants, &count);
    for (uint64_t i = 0; i < count && has_steps(reach); i++) {
        uint64_t constant = target_pointer(py->target, constants + 8 * i);
        reach->calls_release |= object_equals_text(py, constant, "release");
        add_named(reach, code_at(py, constant), globals, nesting + 1);
    }
}

static void add_words(struct reach *reach, uint64_t first, uint64_t count, bool is_held)
{
    for (uint64_t i = 0; i < count && has_steps(reach); i++)
        add(reach, target_pointer(reach->py->target, first + 8 * i), is_held);
}

static void add_values(struct reach *reach, struct dict_walk *walk, bool is_held)
{
    for (uint64_t key, value; has_steps(reach) && dict_walk_next(walk, &key, &value);) {
        add(reach, key, is_held);
        add(reach, value, is_held);
    }
}

/** A function has its closure and its defaults, which are tuples, and what its code names. */
static void open_function(struct reach *reach, struct reached function, uint64_t size)
{
    struct cpython *py = reach->py;
    uint64_t globals = 0;
    for (uint64_t at = py->at.object_sizeof; at < size; at += 8) {
        uint64_t field = target_pointer(py->target, function.object + at);
        if (object_is(py, field, OBJECT_TUPLE))
            add(reach, field, function.is_held);
        else if (!globals && object_is(py, field, OBJECT_DICT))
            globals = field;
    }
    add_named(reach, code_at(py, cpython_field(py, function.object, py->at.function_code)), globals,
              0);
}

/** A deque, as inside a Queue, keeps its items in a list of blocks. */
static void open_deque(struct reach *reach, struct reached deque)
{
    struct cpython *py = reach->py;
    const uint64_t first_block = py->at.object_size + 8, next_block = 8 + 8 * DEQUE_BLOCK_ITEMS;
    uint64_t block = target_pointer(py->target, deque.object + first_block),
             last = target_pointer(py->target, deque.object + first_block + 8);
    for (; block && has_steps(reach);
         block = block == last ? 0 : target_pointer(py->target, block + next_block))
        add_words(reach, block + 8, DEQUE_BLOCK_ITEMS, deque.is_held);
}

static void open_object(struct reach *reach, struct reached next)
{
    struct cpython *py = reach->py;
    const struct object_type *type = object_type_of(py, next.object);
    uint64_t size = MIN(cpython_field(py, type->address, py->at.type_basicsize), MAX_OBJECT_SIZE);
    uint64_t items, count;
    struct dict_walk walk;
    if (type->kind == OBJECT_MODULE || !(type->flags & (TYPE_FLAG_GC | TYPE_FLAG_HEAP)))
        return;
    if (type->kind == OBJECT_FUNCTION) {
        open_function(reach, next, size);
        return;
    }
    if (type->kind == OBJECT_TYPE) {
        if (cpython_field(py, next.object, py->at.type_flags) & TYPE_FLAG_HEAP) {
            add(reach, cpython_field(py, next.object, py->at.type_dict), false);
            add(reach, cpython_field(py, next.object, py->at.type_base), false);
        }
        return;
    }
    if (object_items(py, next.object, &items, &count)) {
        add_words(reach, items, count, next.is_held);
    } else if (type->kind == OBJECT_DICT) {
        dict_walk_start(py, next.object, &walk);
        add_values(reach, &walk, next.is_held);
    } else if (type->kind == OBJECT_SET) {
        add_words(reach, cpython_field(py, next.object, py->at.set_table),
                  2 * (cpython_field(py, next.object, py->at.set_mask) + 1), next.is_held);
    } else if (cpython_since(py, 3, 0) && strcmp(type->name, "collections.deque") == 0) {
        open_deque(reach, next);
    } else if (size > (uint64_t)py->at.object_sizeof) {
        // Slots, a cell's value, a method's object, a partial's arguments: all are plain fields.
        add_words(reach, next.object + py->at.object_sizeof, (size - py->at.object_sizeof) / 8,
                  next.is_held);
    }
    if (type->kind == OBJECT_BUILTIN) {
        uint64_t definition = cpython_field(py, next.object, py->at.builtin_definition);
        const char *name = target_string(py->target, cpython_field(py, definition, 0), 32);
        if (name && text_matches_any(name, releasing_names))
            add(reach, cpython_field(py, next.object, py->at.builtin_self), true);
    }
    dict_walk_attributes(py, next.object, &walk);
    add_values(reach, &walk, next.is_held);
    add(reach, type->address, false);
}

void reach_add_stack(struct reach *reach, const struct python_stack *stack)
{
    struct cpython *py = reach->py;
    vector_each (frame, &stack->frames) {
        if (!has_steps(reach))
            return;
        uint64_t globals = cpython_field(py, frame->address, py->at.frame_globals);
        struct variables variables = {0};
        if (cpython_field(py, frame->address, py->at.frame_locals) != globals)
            variables_read(py, frame, &variables);
        vector_each (variable, &variables.list)
            add(reach, variable->object, true);
        add_named(reach, frame->code, globals, 0);
    }
    while (reach->pending.count && has_steps(reach))
        open_object(reach, reach->pending.items[--reach->pending.count]);
}

bool reach_may_release(const struct reach *reach, uint64_t lock)
{
    return reach->steps >= MAX_STEPS || address_map_get(&reach->held, lock) ||
           (reach->calls_release && address_map_get(&reach->named, lock));
}
