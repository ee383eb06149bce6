#include "unwinder/cpython/with_blocks.h"

#include <string.h>

#include "unwinder/cpython/line_table.h"
#include "unwinder/cpython/object.h"
#include "unwinder/support/text.h"

enum { MAX_BLOCKS = 20, MAX_DEPTH = 256, MAX_TABLE_SIZE = 1 << 20 };
enum { MAX_NAME_SIZE = 64 };

// After the object's header, in every version.
enum { METHOD_FUNCTION = 0, METHOD_SELF = 8, DESCRIPTOR_NAME = 8 };

/** Fails if no handler covers that unit of the frame's code. */
static bool find_handler(struct cpython *py, const struct python_frame *frame, uint64_t unit,
                         struct handler_range *ret)
{
    struct characters bytes;
    if (!object_characters(py, cpython_field(py, frame->code->address, py->at.code_handlers),
                           &bytes) ||
        !bytes.length || bytes.length > MAX_TABLE_SIZE)
        return false;
    AUTO_FREE void *copy = memory_zeroed(bytes.length);
    struct cursor table =
        cursor_over(copy, target_read_some(py->target, bytes.data, copy, bytes.length));
    while (line_table_next_handler(&table, ret))
        if (unit - ret->start < ret->size)
            return true;
    return false;
}

uint64_t with_blocks_kept_slots(struct cpython *py, const struct python_frame *frame,
                                uint64_t *first)
{
    const struct offsets *at = &py->at;
    if (cpython_since(py, 3, 11)) {
        uint64_t names, count;
        object_items(py, cpython_field(py, frame->code->address, at->code_varnames), &names,
                     &count);
        *first = frame->address + at->frame_variables + 8 * count;
        struct handler_range range;
        return find_handler(py, frame, frame->offset / 2, &range) ? range.depth : 0;
    }
    *first = cpython_field(py, frame->address, at->frame_value_stack);
    uint64_t blocks = cpython_small_field(py, frame->address, at->frame_block_count, 4);
    if (!blocks || blocks > MAX_BLOCKS)
        return 0;
    return cpython_small_field(py,
                               frame->address + at->frame_blocks + (blocks - 1) * at->block_sizeof,
                               at->block_level, 4);
}

size_t with_blocks_count_handlers(struct cpython *py, const struct python_frame *frame)
{
    if (!cpython_since(py, 3, 11))
        return cpython_small_field(py, frame->address, py->at.frame_block_count, 4);
    size_t count = 0;
    struct handler_range range = {.handler = frame->offset / 2};
    while (count < MAX_BLOCKS && find_handler(py, frame, range.handler, &range))
        count++;
    return count;
}

/** A core without binaries lacks the names of built-in methods. */
static bool is_exit(const char *name)
{
    return !name || text_ends_with(name, "exit__");
}

static bool is_exit_function(struct cpython *py, uint64_t function)
{
    const struct object_type *type = object_type_of(py, function);
    if (type && strcmp(type->name, "method_descriptor") == 0)
        return is_exit(object_text(py, object_word(py, function, DESCRIPTOR_NAME)));
    return type && type->kind == OBJECT_FUNCTION &&
           is_exit(object_text(py, cpython_field(py, function, py->at.function_name)));
}

uint64_t with_blocks_manager_of(struct cpython *py, uint64_t method)
{
    const struct object_type *type = object_type_of(py, method);
    if (type && type->kind == OBJECT_BUILTIN) {
        uint64_t definition = cpython_field(py, method, py->at.builtin_definition);
        return is_exit(target_string(py->target, cpython_field(py, definition, 0), MAX_NAME_SIZE))
                   ? cpython_field(py, method, py->at.builtin_self)
                   : 0;
    }
    return type && text_matches_any(type->name, "method instancemethod") &&
                   is_exit_function(py, object_word(py, method, METHOD_FUNCTION))
               ? object_word(py, method, METHOD_SELF)
               : 0;
}

size_t with_blocks_managers(struct cpython *py, const struct python_frame *frame,
                            uint64_t ret[static WITH_BLOCKS_MAX])
{
    uint64_t first, slots = with_blocks_kept_slots(py, frame, &first), previous = 0;
    size_t count = 0;
    for (uint64_t i = 0; i < slots && i < MAX_DEPTH && count < WITH_BLOCKS_MAX; i++) {
        uint64_t object = target_pointer(py->target, first + 8 * i) & ~(uint64_t)FRAMES_TAG_BITS;
        // From 3.14 the method is not bound: its object has the next slot.
        uint64_t manager = cpython_since(py, 3, 14) && is_exit_function(py, previous)
                               ? object
                               : with_blocks_manager_of(py, object);
        if (manager)
            ret[count++] = manager;
        previous = object;
    }
    return count;
}

uint64_t with_blocks_slot(struct cpython *py, uint64_t first, uint64_t index)
{
    return target_pointer(py->target, first + 8 * index) & ~(uint64_t)FRAMES_TAG_BITS;
}
