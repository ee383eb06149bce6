#include "unwinder/cpython/repr/members.h"

#include <sys/param.h>

#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/libraries/deque.h"
#include "unwinder/cpython/libraries/named_tuple.h"
#include "unwinder/cpython/libraries/ordered_dict.h"
#include "unwinder/cpython/object.h"
#include "unwinder/cpython/repr/repr.h"
#include "unwinder/cpython/set.h"

enum { MAX_ATTRIBUTES = 4096, MAX_WALKED_ITEMS = 1 << 20 };

struct reader {
    struct cpython *py;
    uint64_t object, first, end;
    struct arena *arena;
    struct members *members;
};

static void add(const struct reader *reader, uint64_t index, struct member member)
{
    if (index >= reader->first && index < reader->end)
        *vector_push(reader->arena, &reader->members->list) = member;
}

static void read_items(const struct reader *reader, uint64_t items)
{
    struct cpython *py = reader->py;
    bool may_have_names = object_is(py, reader->object, OBJECT_TUPLE) &&
                          object_type_of(py, reader->object)->is_subclass;
    uint64_t item;
    for (uint64_t i = reader->first; i < MIN(reader->end, reader->members->total) &&
                                     target_read_integer(py->target, items + 8 * i, 8, &item);
         i++)
        add(reader, i,
            (struct member){.name =
                                may_have_names ? named_tuple_field(py, reader->object, i) : NULL,
                            .object = item});
}

static void read_deque(const struct reader *reader)
{
    size_t count = reader->end - reader->first;
    AUTO_FREE uint64_t *items = memory_zeroed((count + 1) * sizeof(*items));
    count = deque_items(reader->py, reader->object, reader->first, count, items);
    for (size_t i = 0; i < count; i++)
        add(reader, reader->first + i, (struct member){.object = items[i]});
}

static void read_set(const struct reader *reader)
{
    struct set_walk walk = set_walk_start(reader->py, reader->object);
    reader->members->total = walk.left;
    uint64_t item;
    for (uint64_t i = 0; i < MIN(reader->end, MAX_WALKED_ITEMS) && set_walk_next(&walk, &item); i++)
        add(reader, i, (struct member){.object = item});
}

static void read_keys(const struct reader *reader, const struct object_type *type)
{
    struct cpython *py = reader->py;
    // The number of keys follows the header or, in 2.7, one other count.
    reader->members->total =
        cpython_field(py, reader->object, py->at.object_sizeof + (cpython_since(py, 3, 0) ? 0 : 8));
    uint64_t index = 0;
    struct ordered_items ordered = {0};
    if (type->is_subclass &&
        ordered_dict_read(py, reader->object, MIN(reader->end, MAX_WALKED_ITEMS), reader->arena,
                          &ordered)) {
        for (; index < ordered.list.count && ordered.list.items[index].value; index++)
            add(reader, index,
                (struct member){.key = ordered.list.items[index].key,
                                .object = ordered.list.items[index].value});
        return;
    }
    struct dict_walk walk;
    dict_walk_start(py, reader->object, &walk);
    for (uint64_t key, value; index < reader->end && dict_walk_next(&walk, &key, &value);)
        add(reader, index++, (struct member){.key = key, .object = value});
}

static void read_attributes(const struct reader *reader)
{
    uint64_t *total = &reader->members->total;
    struct slot_walk slots = {.py = reader->py, .object = reader->object};
    const char *name;
    for (uint64_t value; dict_next_slot(&slots, &name, &value);)
        add(reader, (*total)++, (struct member){.name = name ? name : "?", .object = value});
    struct dict_walk walk;
    dict_walk_attributes(reader->py, reader->object, &walk);
    for (uint64_t key, value; *total < MAX_ATTRIBUTES && dict_walk_next(&walk, &key, &value);
         ++*total)
        if (*total < reader->end)
            add(reader, *total,
                (struct member){.name = object_text(reader->py, key), .key = key, .object = value});
}

void members_read(struct cpython *py, uint64_t object, uint64_t first, size_t limit,
                  struct arena *arena, struct members *ret)
{
    *ret = (struct members){0};
    const struct reader reader = {py, object, first, first + limit, arena, ret};
    const struct object_type *type = object_type_of(py, object);
    uint64_t items;
    if (!type || repr_is_value(py, object))
        return;
    if (object_items(py, object, &items, &ret->total)) {
        ret->kind = MEMBERS_ITEMS;
        read_items(&reader, items);
    } else if (type->kind == OBJECT_SET) {
        ret->kind = MEMBERS_ITEMS;
        read_set(&reader);
    } else if (type->kind == OBJECT_DICT) {
        ret->kind = MEMBERS_KEYS;
        read_keys(&reader, type);
    } else if (type->kind != OBJECT_OTHER && type->kind != OBJECT_OLD_INSTANCE) {
        ret->total = 0;
    } else if (deque_length(py, object, &ret->total)) {
        ret->kind = MEMBERS_ITEMS;
        read_deque(&reader);
    } else {
        ret->total = 0;
        read_attributes(&reader);
        ret->kind = ret->total ? MEMBERS_ATTRIBUTES : MEMBERS_NONE;
    }
}
