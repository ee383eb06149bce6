#include "unwinder/cpython/with_blocks.h"

#include <string.h>

#include "unwinder/cpython/object.h"

enum { MAX_BLOCKS = 20, MAX_DEPTH = 256, MAX_TABLE_SIZE = 1 << 20, TAG_BITS = 3 };

/** Six bits to a byte, the high ones first. */
static uint64_t next_number(struct cursor *table)
{
    uint64_t value = 0, byte;
    do {
        byte = cursor_integer(table, 1);
        value = value << 6 | (byte & 0x3f);
    } while (byte & 0x40);
    return value;
}

static uint64_t depth_by_table(struct cpython *py, const struct python_frame *frame)
{
    struct characters bytes;
    if (!object_characters(py, cpython_field(py, frame->code->address, py->at.code_handlers),
                           &bytes) ||
        !bytes.length || bytes.length > MAX_TABLE_SIZE)
        return 0;
    AUTO_FREE void *copy = memory_zeroed(bytes.length);
    struct cursor table =
        cursor_over(copy, target_read_some(py->target, bytes.data, copy, bytes.length));
    while (table.left) {
        uint64_t start = next_number(&table), size = next_number(&table);
        next_number(&table); // the handler
        uint64_t depth = next_number(&table) >> 1;
        if ((uint64_t)frame->offset / 2 - start < size)
            return depth;
    }
    return 0;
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
        return depth_by_table(py, frame);
    }
    *first = cpython_field(py, frame->address, at->frame_value_stack);
    uint64_t blocks = cpython_small_field(py, frame->address, at->frame_block_count, 4);
    if (!blocks || blocks > MAX_BLOCKS)
        return 0;
    return cpython_small_field(py,
                               frame->address + at->frame_blocks + (blocks - 1) * at->block_sizeof,
                               at->block_level, 4);
}

bool with_blocks_hold(struct cpython *py, const struct python_frame *frame, uint64_t manager)
{
    uint64_t first, count = with_blocks_kept_slots(py, frame, &first), previous = 0;
    for (uint64_t i = 0; i < count && i < MAX_DEPTH; i++) {
        uint64_t object = target_pointer(py->target, first + 8 * i) & ~(uint64_t)TAG_BITS;
        // From 3.14 the method is not bound: its object has the next slot.
        const struct object_type *type = object == manager ? object_type_of(py, previous) : NULL;
        if (type && strcmp(type->name, "method_descriptor") == 0)
            return true;
        if (object_is(py, object, OBJECT_BUILTIN) &&
            cpython_field(py, object, py->at.builtin_self) == manager)
            return true;
        previous = object;
    }
    return false;
}
