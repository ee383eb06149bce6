#include "unwinder/cpython/libraries/ordered_dict.h"

#include "unwinder/cpython/dict.h"

// No header declares these. The list starts right after the plain dict's fields.
enum { NODE_KEY = 0, NODE_NEXT = 16 };
// 2.7's is written in Python, and each link is a list.
enum { LINK_NEXT = 1, LINK_KEY = 2, LINK_SIZE = 3 };

/** The offset of the first node's address in the object; 0 if it is not of the C type. */
static uint64_t list_offset(struct cpython *py, uint64_t dict)
{
    const struct object_type *type =
        object_base_named(py, object_type_of(py, dict), "collections.OrderedDict");
    return type ? cpython_field(py, cpython_field(py, type->address, py->at.type_base),
                                py->at.type_basicsize)
                : 0;
}

static uint64_t link_part(struct cpython *py, uint64_t link, size_t index)
{
    uint64_t items, count;
    return object_items(py, link, &items, &count) && count == LINK_SIZE
               ? target_pointer(py->target, items + 8 * index)
               : 0;
}

bool ordered_dict_read(struct cpython *py, uint64_t dict, size_t limit, struct arena *arena,
                       struct ordered_items *ret)
{
    uint64_t offset = list_offset(py, dict),
             root = cpython_since(py, 3, 0) ? 0 : dict_attribute(py, dict, "_OrderedDict__root");
    if (!offset && !root)
        return false;
    uint64_t node =
        root ? link_part(py, root, LINK_NEXT) : target_pointer(py->target, dict + offset);
    for (; node && node != root && ret->list.count < limit;
         node = root ? link_part(py, node, LINK_NEXT) : cpython_field(py, node, NODE_NEXT))
        vector_push(arena, &ret->list)->key =
            root ? link_part(py, node, LINK_KEY) : cpython_field(py, node, NODE_KEY);
    ret->is_cut = node && node != root;

    struct address_map by_key = {0};
    vector_each (item, &ret->list)
        address_map_put(arena, &by_key, item->key, item);
    struct dict_walk walk;
    dict_walk_start(py, dict, &walk);
    for (uint64_t key, value, left = by_key.count; left && dict_walk_next(&walk, &key, &value);) {
        struct ordered_item *item = address_map_get(&by_key, key);
        if (item) {
            item->value = value;
            left--;
        }
    }
    return true;
}
