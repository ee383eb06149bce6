#include "debugger/values/types/value.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "unwinder/cpython/object.h"
#include "unwinder/cpython/repr/array.h"
#include "unwinder/cpython/repr/members.h"
#include "unwinder/cpython/repr/repr.h"

/** gdb prints 200 elements, and then "...". To open less than a few members is of no use. */
enum { MAX_MEMBERS = 200, LEAST_MEMBERS = 3, MAX_DEPTH = 8, MAX_OPENED_RANK = 8 };

/** An object that has members, and has yet to be opened. */
struct closed {
    struct value *value;
    uint64_t total;
    const struct array *array; // NULL unless it is one
};

struct level {
    VECTOR(struct closed) list;
};

static const char *text_of(struct value_reader *reader, uint64_t object, bool has_members)
{
    static const struct repr_limits sample = {.length = 40, .depth = 1};
    char *text = address_map_get(&reader->texts, object + has_members);
    if (!text) {
        AUTO_BUFFER struct buffer made = {0};
        repr_append(reader->py, object, has_members ? &sample : &repr_argument, &made);
        text = arena_strdup(reader->arena, buffer_text(&made));
        address_map_put(reader->arena, &reader->texts, object + has_members, text);
    }
    return text;
}

const char *value_text(struct value_reader *reader, const struct value *value)
{
    return value->text     ? value->text
           : value->object ? text_of(reader, value->object, false)
                           : "[...]";
}

static void read_array_item(struct value_reader *reader, const struct array *array,
                            uint64_t address, struct value *ret)
{
    AUTO_BUFFER struct buffer text = {0};
    if (!array_append_item(reader->py, array, address, &text)) {
        ret->text = reader->py->target->core.is_small ? "<not saved>" : "<unreadable>";
        return;
    }
    ret->text = arena_strdup(reader->arena, text.data);
    ret->is_word = array->item == ITEM_TEXT || array->item == ITEM_BYTES;
    errno = 0;
    if (array->item == ITEM_FLOAT) {
        ret->kind = VALUE_FLOAT;
    } else if (array->item == ITEM_BOOL) {
        ret->kind = VALUE_BOOL;
        ret->integer = *text.data == 'T';
    } else if (array->item == ITEM_INTEGER || array->item == ITEM_UNSIGNED) {
        ret->integer = strtoll(text.data, NULL, 10);
        ret->kind = errno ? VALUE_TEXT : VALUE_INTEGER;
    }
}

static bool is_ancestor(const struct value *value, uint64_t object)
{
    while (value && value->object != object)
        value = value->parent;
    return value;
}

static bool read_number(struct value_reader *reader, const struct object_type *type,
                        struct value *value)
{
    // A subclass, such as an IntEnum, is more than its number.
    if (type->is_subclass)
        return false;
    if (type->kind == OBJECT_FLOAT) {
        value->text = text_of(reader, value->object, false);
        value->kind = *value->text == '<' ? VALUE_TEXT : VALUE_FLOAT;
        return true;
    }
    if (!object_integer(reader->py, value->object, &value->integer))
        return false;
    value->kind = type->kind == OBJECT_BOOL ? VALUE_BOOL : VALUE_INTEGER;
    value->text = text_of(reader, value->object, false);
    return true;
}

/** The number of its items, as far as it matters here; 0 if it is not to be opened. */
static uint64_t size_of(const struct array *array)
{
    uint64_t size = array->item != ITEM_OTHER && array->rank <= MAX_OPENED_RANK;
    for (int axis = 0; axis < array->rank; axis++)
        size = MIN(size * MIN(MAX(array->shape[axis], 0), MAX_MEMBERS), UINT32_MAX);
    return size;
}

/** Fill in a value whose `object` is set. If it has members, it joins `next` and gets no text. */
static void read_object(struct value_reader *reader, struct value *value, struct level *next)
{
    struct cpython *py = reader->py;
    const struct object_type *type = object_type_of(py, value->object);
    value->class_name = type                                ? type->name
                        : reader->py->target->core.is_small ? "not_saved"
                                                            : "unreadable";
    value->is_word =
        type && !type->is_subclass &&
        (type->kind == OBJECT_STR || type->kind == OBJECT_BYTES || type->kind == OBJECT_NONE);
    if (type && read_number(reader, type, value))
        return;
    struct closed closed = {.value = value};
    struct array array;
    if (type && array_read(py, value->object, &array)) {
        if (!array.rank && array.item != ITEM_OTHER && array.item != ITEM_OBJECT) {
            read_array_item(reader, &array, array.data, value);
            return;
        }
        closed.total = array.rank ? size_of(&array) : 0;
        closed.array = arena_copy(reader->arena, &array, sizeof(array));
    } else {
        struct members members;
        members_read(py, value->object, 0, 0, reader->arena, &members);
        closed.total = members.total;
    }
    if (closed.total && !is_ancestor(value->parent, value->object))
        *vector_push(reader->arena, &next->list) = closed;
    else if (!value->text)
        value->text = text_of(reader, value->object, closed.total);
}

static void add_members(struct value_reader *reader, struct value *value, enum value_kind kind,
                        size_t count, uint64_t total)
{
    value->kind = kind;
    value->text = NULL;
    value->members = arena_alloc(reader->arena, count * sizeof(*value->members));
    value->count = count;
    value->total = MAX(total, count);
    reader->count += count;
    for (size_t i = 0; i < count; i++)
        value->members[i].parent = value;
}

static void open_axis(struct value_reader *reader, struct value *value, const struct array *array,
                      const size_t *counts, int axis, uint64_t address, struct level *next)
{
    add_members(reader, value, VALUE_SEQUENCE, counts[axis], array->shape[axis]);
    for (size_t i = 0; i < value->count; i++, address += array->strides[axis]) {
        struct value *member = &value->members[i];
        member->class_name = axis + 1 < array->rank ? value->class_name : array->dtype;
        if (axis + 1 < array->rank) {
            open_axis(reader, member, array, counts, axis + 1, address, next);
        } else if (array->item == ITEM_OBJECT) {
            member->object = target_pointer(reader->py->target, address);
            read_object(reader, member, next);
        } else {
            read_array_item(reader, array, address, member);
        }
    }
}

/** The longest axis is shortened until `limit` items are left. */
static void open_array(struct value_reader *reader, const struct closed *closed, size_t limit,
                       struct level *next)
{
    const struct array *array = closed->array;
    size_t counts[MAX_OPENED_RANK] = {0};
    for (int axis = 0; axis < array->rank; axis++)
        counts[axis] = MIN(array->shape[axis], MAX_MEMBERS);
    for (;;) {
        uint64_t size = 1;
        size_t *longest = counts;
        for (int axis = 0; axis < array->rank; axis++) {
            size *= counts[axis];
            longest = counts[axis] > *longest ? &counts[axis] : longest;
        }
        if (size <= limit)
            break;
        *longest -= *longest / 8 + 1;
    }
    open_axis(reader, closed->value, array, counts, 0, array->data, next);
}

static bool is_identifier(const char *text)
{
    const char *at = text;
    while (isalnum((unsigned char)*at) || *at == '_')
        at++;
    return !*at && at > text && !isdigit((unsigned char)*text);
}

/** A key that is a name goes by it, so that an expression can reach its value. */
static const char *name_of(struct value_reader *reader, const struct member *member)
{
    if (member->name || !member->key)
        return member->name;
    const struct object_type *type = object_type_of(reader->py, member->key);
    enum object_kind plain = cpython_since(reader->py, 3, 0) ? OBJECT_STR : OBJECT_BYTES;
    const char *key = text_of(reader, member->key, false);
    if (type && type->kind == plain && *key == '\'' && key[strlen(key) - 1] == '\'') {
        const char *name = arena_copy(reader->arena, key + 1, strlen(key) - 2);
        if (is_identifier(name))
            return name;
    }
    return arena_printf(reader->arena, "[%s]", key);
}

static void open_members(struct value_reader *reader, struct value *value, size_t limit,
                         struct level *next)
{
    struct members members;
    members_read(reader->py, value->object, 0, MIN(limit, MAX_MEMBERS), reader->arena, &members);
    if (!members.list.count)
        return;
    bool has_names = true;
    vector_each (member, &members.list)
        has_names &= member->name || member->key;
    add_members(reader, value, has_names ? VALUE_RECORD : VALUE_SEQUENCE, members.list.count,
                members.total);
    for (size_t i = 0; i < value->count; i++) {
        value->members[i].name = has_names ? name_of(reader, &members.list.items[i]) : NULL;
        value->members[i].object = members.list.items[i].object;
        read_object(reader, &value->members[i], next);
    }
}

static size_t cost_of(const struct level *level, size_t limit)
{
    size_t cost = 0;
    vector_each (closed, &level->list)
        cost += MIN(closed->total, closed->array ? limit : MIN(limit, MAX_MEMBERS));
    return cost;
}

/** The objects of a level get one limit, so that the rows of a table are cut alike. */
static size_t limit_for(const struct level *level, size_t budget)
{
    size_t limit = budget / 2;
    while (limit >= LEAST_MEMBERS && cost_of(level, limit) > budget)
        limit -= limit / 4 + 1;
    return limit >= LEAST_MEMBERS ? limit : 0;
}

const struct value *value_read(struct value_reader *reader, uint64_t object, const char *text,
                               size_t budget)
{
    struct value *root = arena_alloc(reader->arena, sizeof(*root));
    *root = (struct value){.object = object, .text = text};
    size_t end = ++reader->count + budget;
    struct level level = {0};
    read_object(reader, root, &level);
    for (int depth = 0; level.list.count; depth++) {
        size_t limit =
            depth < MAX_DEPTH && reader->count < end ? limit_for(&level, end - reader->count) : 0;
        struct level next = {0};
        vector_each (closed, &level.list) {
            if (limit && closed->array)
                open_array(reader, closed, limit, &next);
            else if (limit)
                open_members(reader, closed->value, limit, &next);
            if (!value_is_open(closed->value) && !closed->value->text)
                closed->value->text = text_of(reader, closed->value->object, true);
        }
        level = next;
    }
    return root;
}
