#include "unwinder/cpython/libraries/deque.h"

#include "unwinder/cpython/libraries/library_class.h"

enum { LEFT, RIGHT, MAX_BLOCKS_PASSED = 1 << 20 };

/** No header declares these. The first three are counted from the end of the object's header. */
static const struct layout {
    int length, ends, max_length; // `ends` has the two end blocks, then the index in each
    int block_items, block_links[2];
    uint64_t block_length;
} python_2_layout = {32, 0, 48, 0, {504, 496}, 62}, python_3_layout = {0, 8, 48, 8, {0, 520}, 64};

struct deque {
    const struct layout *layout;
    uint64_t length, max_length;
    uint64_t blocks[2], indices[2];
};

static uint64_t item_in(struct cpython *py, const struct deque *deque, uint64_t block,
                        uint64_t index)
{
    return cpython_field(py, block, deque->layout->block_items + 8 * (int)index);
}

static bool read_deque(struct cpython *py, uint64_t object, struct deque *ret)
{
    if (library_class_of(py, object)->kind != LIBRARY_DEQUE)
        return false;
    const struct layout *layout = cpython_since(py, 3, 0) ? &python_3_layout : &python_2_layout;
    uint64_t body = object + py->at.object_sizeof;
    *ret = (struct deque){.layout = layout,
                          .length = cpython_field(py, body, layout->length),
                          .max_length = cpython_field(py, body, layout->max_length)};
    for (int end = LEFT; end <= RIGHT; end++) {
        ret->blocks[end] = cpython_field(py, body, layout->ends + 8 * end);
        ret->indices[end] = cpython_field(py, body, layout->ends + 16 + 8 * end);
        if (ret->length &&
            (ret->indices[end] >= layout->block_length ||
             !object_type_of(py, item_in(py, ret, ret->blocks[end], ret->indices[end]))))
            return false;
    }
    uint64_t last = ret->indices[LEFT] + ret->length - 1;
    if (!ret->length)
        return ret->blocks[LEFT] && ret->blocks[LEFT] == ret->blocks[RIGHT] &&
               last == ret->indices[RIGHT];
    return ret->length <= ret->max_length && ret->length <= INT64_MAX &&
           last % layout->block_length == ret->indices[RIGHT] &&
           (last < layout->block_length) == (ret->blocks[LEFT] == ret->blocks[RIGHT]);
}

bool deque_length(struct cpython *py, uint64_t object, uint64_t *ret)
{
    struct deque deque;
    if (!read_deque(py, object, &deque))
        return false;
    *ret = deque.length;
    return true;
}

bool deque_max_length(struct cpython *py, uint64_t object, uint64_t *ret)
{
    struct deque deque;
    if (!read_deque(py, object, &deque) || deque.max_length > INT64_MAX)
        return false;
    *ret = deque.max_length;
    return true;
}

/** The block on that side of `block`; 0 unless it links back. */
static uint64_t neighbour(struct cpython *py, const struct deque *deque, uint64_t block, int side)
{
    uint64_t next = cpython_field(py, block, deque->layout->block_links[side]);
    return cpython_field(py, next, deque->layout->block_links[!side]) == block ? next : 0;
}

/** The block that is `place` from the left, reached from the nearer end; or 0. */
static uint64_t find_block(struct cpython *py, const struct deque *deque, uint64_t place)
{
    uint64_t last = (deque->indices[LEFT] + deque->length - 1) / deque->layout->block_length;
    int start = place <= last - place ? LEFT : RIGHT;
    uint64_t steps = start == LEFT ? place : last - place;
    uint64_t block = steps <= MAX_BLOCKS_PASSED ? deque->blocks[start] : 0;
    while (block && steps--)
        block = neighbour(py, deque, block, !start);
    return block;
}

size_t deque_items(struct cpython *py, uint64_t object, uint64_t first, size_t limit, uint64_t *ret)
{
    struct deque deque;
    if (!read_deque(py, object, &deque) || first >= deque.length)
        return 0;
    uint64_t block_length = deque.layout->block_length, place = deque.indices[LEFT] + first;
    uint64_t block = find_block(py, &deque, place / block_length);
    size_t count = 0;
    for (; count < limit && count < deque.length - first; count++) {
        ret[count] = item_in(py, &deque, block, place % block_length);
        if (!ret[count])
            break;
        if (++place % block_length == 0)
            block = neighbour(py, &deque, block, RIGHT);
    }
    return count;
}
