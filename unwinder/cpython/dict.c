#include "unwinder/cpython/dict.h"

#include <string.h>
#include <sys/param.h>

#include "unwinder/cpython/object.h"
#include "unwinder/support/text.h"

enum {
    MAX_STEPS = 1 << 20,
    ALWAYS_SKIPPED = 1 << 14,
    MAX_SKIPPED = 1 << 25,
    MAX_SLOTS = 4096,
    LOOKUP_HINTS = 1024,
    MEMBER_OBJECT_EX = 16,
    METHOD_DEFINITION_SIZE = 32,
    GETTER_DEFINITION_SIZE = 40,
    TYPE_FLAG_INLINE_VALUES = 1 << 2,
    TYPE_FLAG_MANAGED_DICT = 1 << 4,
    HASHED_ENTRY_SIZE = 24, // hash, key, value
    STR_ENTRY_SIZE = 16,    // key, value
};

static uint64_t index_bytes(struct cpython *py, uint64_t keys)
{
    if (cpython_since(py, 3, 11))
        return 1UL << cpython_small_field(py, keys, py->at.keys_log2_index_bytes, 1) % 64;
    uint64_t size = cpython_field(py, keys, py->at.keys_size);
    return size * (size <= 0xff ? 1 : size <= 0xffff ? 2 : size <= 0xffffffff ? 4 : 8);
}

static void start_on_keys(struct cpython *py, uint64_t keys, uint64_t values, struct dict_walk *ret)
{
    const struct offsets *at = &py->at;
    bool has_hashes = !cpython_small_field(py, keys, at->keys_kind, 1);
    *ret = (struct dict_walk){
        .py = py,
        .keys = keys,
        .entries = keys + at->keys_indices + index_bytes(py, keys),
        .entry_size = has_hashes ? HASHED_ENTRY_SIZE : STR_ENTRY_SIZE,
        .key_offset = has_hashes ? 8 : 0,
        .values = values ? values + at->values_items : 0,
    };
    ret->damaged = !target_read_integer(py->target, keys + at->keys_count, 8, &ret->count);
    if (!values || !cpython_since(py, 3, 11))
        return;
    // Instances share one table of keys, so each keeps its order of insertion beside its values.
    if (cpython_since(py, 3, 13)) {
        ret->count = cpython_small_field(py, values, at->values_size, 1);
        ret->order = ret->values + 8UL * cpython_small_field(py, values, at->values_capacity, 1);
        ret->order_step = 1;
    } else {
        ret->count = cpython_small_field(py, values - 2, 0, 1);
        ret->order = values - 3;
        ret->order_step = -1;
    }
}

void dict_walk_start(struct cpython *py, uint64_t dict, struct dict_walk *ret)
{
    if (!object_is(py, dict, OBJECT_DICT))
        *ret = (struct dict_walk){.py = py, .damaged = true};
    else if (cpython_since(py, 3, 0))
        start_on_keys(py, cpython_field(py, dict, py->at.dict_keys),
                      cpython_field(py, dict, py->at.dict_values), ret);
    else
        *ret = (struct dict_walk){.py = py,
                                  .entries = cpython_field(py, dict, py->at.dict_table),
                                  .entry_size = HASHED_ENTRY_SIZE,
                                  .key_offset = 8,
                                  .count = cpython_field(py, dict, py->at.dict_mask) + 1};
    ret->anchor = dict + py->at.dict_keys;
}

/** From 3.11 an instance may have values and no dict. Sets one of `*dict` and `*values`, or none,
 * and gives the word that leads to them.
 */
static uint64_t find_managed(struct cpython *py, uint64_t object, const struct object_type *type,
                             uint64_t *dict, uint64_t *values)
{
    uint64_t slot = object - py->at.object_managed_dict;
    *dict = target_pointer(py->target, slot);
    if (cpython_since(py, 3, 13)) {
        uint64_t after = object + cpython_field(py, type->address, py->at.type_basicsize);
        if (!*dict && (type->flags & TYPE_FLAG_INLINE_VALUES) &&
            cpython_small_field(py, after, py->at.values_valid, 1))
            *values = after;
    } else if (!cpython_since(py, 3, 12)) {
        *values = target_pointer(py->target, slot - 8);
    } else if (*dict & 1) {
        *values = *dict + 1;
    }
    return *values && !cpython_since(py, 3, 12) ? slot - 8 : slot;
}

/** The size of an object that ends in items. A tuple's or an int's dict is placed from its end. */
static uint64_t variable_size(struct cpython *py, uint64_t object, const struct object_type *type)
{
    bool negative;
    uint64_t count = type->kind == OBJECT_INT ? object_count_digits(py, object, &negative)
                                              : cpython_field(py, object, py->at.object_size);
    uint64_t item_size = cpython_field(py, type->address, py->at.type_basicsize + 8);
    return (cpython_field(py, type->address, py->at.type_basicsize) + count * item_size + 7) & -8UL;
}

void dict_walk_attributes(struct cpython *py, uint64_t object, struct dict_walk *ret)
{
    *ret = (struct dict_walk){.py = py};
    const struct object_type *type = object_type_of(py, object);
    if (!type)
        return;
    uint64_t dict = 0, values = 0, anchor = 0;
    int64_t offset = (int64_t)cpython_field(py, type->address, py->at.type_dictoffset);
    if (type->kind == OBJECT_OLD_INSTANCE)
        dict = cpython_field(py, object, py->at.instance_dict);
    else if (cpython_since(py, 3, 11) && (type->flags & TYPE_FLAG_MANAGED_DICT))
        anchor = find_managed(py, object, type, &dict, &values);
    else if (offset)
        dict =
            target_pointer(py->target, anchor = object + offset +
                                                (offset < 0 ? variable_size(py, object, type) : 0));
    if (values)
        start_on_keys(py, cpython_field(py, type->address, py->at.type_shared_keys), values, ret);
    else if (dict)
        dict_walk_start(py, dict, ret);
    ret->anchor = ret->anchor ? ret->anchor : anchor;
}

bool dict_may_skip(struct cpython *py, uint64_t *skipped)
{
    if (py->target->progress && *skipped % MAX_STEPS == MAX_STEPS - 1)
        py->target->progress();
    return ++*skipped < ALWAYS_SKIPPED || ++py->skipped_entries < MAX_SKIPPED;
}

bool dict_walk_next(struct dict_walk *walk, uint64_t *key, uint64_t *value)
{
    struct target *target = walk->py->target;
    while (walk->index < walk->count && !walk->damaged && !walk->is_cut) {
        uint64_t slot = walk->index++;
        if (walk->order)
            slot = cpython_small_field(walk->py, walk->order + slot * walk->order_step, 0, 1);
        uint64_t key_at = walk->entries + slot * walk->entry_size + walk->key_offset;
        uint64_t value_at = walk->values ? walk->values + 8 * slot : key_at + 8;
        walk->damaged = !target_read_integer(target, key_at, 8, key) ||
                        !target_read_integer(target, value_at, 8, value);
        walk->is_cut = walk->index - walk->skipped > MAX_STEPS;
        if (!walk->damaged && *key && *value)
            return true;
        walk->is_cut |= !dict_may_skip(walk->py, &walk->skipped);
    }
    return false;
}

bool dict_next_slot(struct slot_walk *walk, const char **name, uint64_t *value)
{
    struct cpython *py = walk->py;
    while (walk->steps++ < MAX_SLOTS) {
        uint64_t member = walk->member;
        if (!cpython_field(py, member, 0)) {
            walk->type = walk->type ? cpython_field(py, walk->type, py->at.type_base)
                                    : cpython_field(py, walk->object, py->at.object_type);
            if (!(cpython_field(py, walk->type, py->at.type_flags) & TYPE_FLAG_HEAP))
                break;
            walk->member = cpython_field(py, walk->type, py->at.type_members);
            continue;
        }
        walk->member += py->at.member_sizeof;
        *value = target_pointer(py->target,
                                walk->object + cpython_field(py, member, py->at.member_offset));
        if (*value && cpython_small_field(py, member, py->at.member_type, 4) == MEMBER_OBJECT_EX) {
            *name = cpython_string(py, cpython_field(py, member, 0), 256);
            return true;
        }
    }
    walk->steps = MAX_SLOTS;
    return false;
}

int dict_member_offset(struct cpython *py, uint64_t type, const char *names)
{
    uint64_t key = address_map_mix(type, address_map_text(names)), member = 0;
    int *offset = address_map_get(&py->member_offsets, key);
    if (offset)
        return *offset;
    offset = arena_copy(py->arena, &(int){LAYOUT_ABSENT}, sizeof(*offset));
    address_map_put(py->arena, &py->member_offsets, key, offset);
    for (int steps = 0; steps < MAX_SLOTS && *offset == LAYOUT_ABSENT; steps++) {
        const char *name = target_string(py->target, cpython_field(py, member, 0), 256);
        if (!name && !type)
            break;
        if (name && text_matches_any(name, names))
            *offset = (int)cpython_small_field(py, member, py->at.member_offset, 2);
        member =
            name ? member + py->at.member_sizeof : cpython_field(py, type, py->at.type_members);
        type = name ? type : cpython_field(py, type, py->at.type_base);
    }
    return *offset;
}

uint64_t dict_walk_search(struct dict_walk *walk, const char *name)
{
    for (uint64_t key, value; dict_walk_next(walk, &key, &value);)
        if (object_equals_text(walk->py, key, name))
            return value;
    return 0;
}

uint64_t dict_lookup(struct cpython *py, uint64_t dict, const char *key)
{
    // A debugger looks the same names up at every stop, some among thousands of modules.
    static uint64_t last_places[LOOKUP_HINTS];
    struct dict_walk walk;
    dict_walk_start(py, dict, &walk);
    if (!py->target->is_debuggers_stop)
        return dict_walk_search(&walk, key);
    uint64_t *place = &last_places[address_map_mix(dict, address_map_text(key)) % LOOKUP_HINTS];
    struct dict_walk hinted = walk;
    hinted.index = *place;
    hinted.count = MIN(walk.count, *place + 1);
    uint64_t value = dict_walk_search(&hinted, key);
    if (!value && (value = dict_walk_search(&walk, key)))
        *place = walk.index - 1;
    return value;
}

uint64_t dict_attribute(struct cpython *py, uint64_t object, const char *name)
{
    struct slot_walk slots = {.py = py, .object = object};
    const char *slot;
    for (uint64_t value; dict_next_slot(&slots, &slot, &value);)
        if (slot && strcmp(slot, name) == 0)
            return value;
    struct dict_walk walk;
    dict_walk_attributes(py, object, &walk);
    return dict_walk_search(&walk, name);
}

/** Instances share their keys, so one may be there that has no value yet. */
static struct dict_place find_place(const struct dict_walk *walk, const char *name)
{
    struct cpython *py = walk->py;
    uint64_t count = cpython_field(py, walk->keys, py->at.keys_count);
    for (uint64_t i = 0; i < count && i < MAX_STEPS; i++) {
        uint64_t key_at = walk->entries + i * walk->entry_size + walk->key_offset;
        if (object_equals_text(py, target_pointer(py->target, key_at), name))
            return (struct dict_place){walk->values ? walk->values + 8 * i : key_at + 8,
                                       walk->anchor};
    }
    return (struct dict_place){walk->keys ? walk->keys + py->at.keys_count : walk->anchor,
                               walk->anchor};
}

struct dict_place dict_find_place(struct cpython *py, uint64_t dict, const char *key)
{
    struct dict_walk walk;
    dict_walk_start(py, dict, &walk);
    return find_place(&walk, key);
}

struct dict_place dict_find_attribute_place(struct cpython *py, uint64_t object, const char *name)
{
    const struct object_type *type = object_type_of(py, object);
    int slot = type && type->flags & TYPE_FLAG_HEAP ? dict_member_offset(py, type->address, name)
                                                    : LAYOUT_ABSENT;
    if (slot != LAYOUT_ABSENT)
        return (struct dict_place){object + slot, object + slot};
    struct dict_walk walk;
    dict_walk_attributes(py, object, &walk);
    return find_place(&walk, name);
}

static bool table_has_name(struct cpython *py, uint64_t table, size_t entry_size, const char *name)
{
    for (size_t i = 0; i < MAX_SLOTS && cpython_field(py, table + i * entry_size, 0); i++) {
        const char *found =
            target_string(py->target, cpython_field(py, table + i * entry_size, 0), 256);
        if (!found || strcmp(found, name) == 0)
            return true;
    }
    return false;
}

/** For a type whose dict is out of reach. Its tables of methods and getters flank its members'. */
static bool may_define(struct cpython *py, uint64_t type, const char *name)
{
    int members = py->at.type_members;
    return (text_starts_with(name, "__") && text_ends_with(name, "__")) ||
           table_has_name(py, cpython_field(py, type, members - 8), METHOD_DEFINITION_SIZE, name) ||
           table_has_name(py, cpython_field(py, type, members), py->at.member_sizeof, name) ||
           table_has_name(py, cpython_field(py, type, members + 8), GETTER_DEFINITION_SIZE, name);
}

/** A class of 2.7 that is no type has its bases and its dict before its name. */
static uint64_t old_class_attribute(struct cpython *py, uint64_t class, const char *name,
                                    int *steps)
{
    uint64_t value = dict_lookup(py, cpython_field(py, class, py->at.class_name - 8), name);
    uint64_t bases, count;
    if (!object_items(py, cpython_field(py, class, py->at.class_name - 16), &bases, &count))
        return value;
    for (uint64_t i = 0; !value && i < count && ++*steps < TYPE_MAX_BASES; i++)
        value = old_class_attribute(py, target_pointer(py->target, bases + 8 * i), name, steps);
    return value;
}

uint64_t dict_class_attribute(struct cpython *py, uint64_t object_or_type, const char *name)
{
    const struct object_type *type = object_type_of(py, object_or_type);
    if (!type)
        return 0;
    if (type->kind == OBJECT_OLD_INSTANCE)
        return old_class_attribute(py, cpython_field(py, object_or_type, py->at.instance_class),
                                   name, &(int){0});
    if (!cpython_since(py, 3, 0) && strcmp(type->name, "classobj") == 0)
        return old_class_attribute(py, object_or_type, name, &(int){0});
    return dict_type_attribute(py, type->kind == OBJECT_TYPE ? object_or_type : type->address, name,
                               &(bool){false});
}

uint64_t dict_type_attribute(struct cpython *py, uint64_t type, const char *name, bool *is_unknown)
{
    uint64_t order[TYPE_MAX_BASES];
    size_t count = object_type_order(py, type, order);
    for (size_t i = 0; i < count; i++) {
        // 2.7 allows a base that is no type.
        bool is_type = object_type_at(py, order[i]);
        uint64_t dict = is_type ? cpython_field(py, order[i], py->at.type_dict)
                                : cpython_field(py, order[i], py->at.class_name - 8);
        uint64_t value = dict_lookup(py, dict, name);
        *is_unknown = !dict && may_define(py, order[i], name);
        if (value || *is_unknown)
            return value;
    }
    return 0;
}
