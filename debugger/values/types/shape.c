#include "debugger/values/types/shape.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

/** gdb refuses a value of over 64 KiB. */
enum { MAX_SIZE = 65536, WORD_SIZE = 8, DECIMAL_SIZE = 16 };

/** Values that must have one type. */
struct column {
    VECTOR(const struct value *) list;
    unsigned kinds; // a bit for each
};

static const struct shape *unify(const struct shape_options *options, const struct column *column);

static void add(struct arena *arena, struct column *column, const struct value *value)
{
    *vector_push(arena, &column->list) = value;
    column->kinds |= 1U << value->kind;
}

static bool has_only(const struct column *column, unsigned kinds)
{
    return !(column->kinds & ~kinds);
}

static const char *class_of(const struct column *column)
{
    const char *name = column->list.items[0]->class_name;
    vector_each (value, &column->list)
        if ((*value)->class_name != name && strcmp((*value)->class_name, name) != 0)
            return "object";
    return name;
}

/** Work out the hashes, and the size of an array or a struct. NULL if that is too large. */
static const struct shape *finish(const struct shape_options *options, struct shape shape)
{
    // A text has one type, whichever class it was first seen with: see start_type().
    shape.hash =
        address_map_mix(shape.kind, address_map_text(shape.text ? shape.text : shape.name));
    if (shape.element) {
        shape.size = (shape.length + shape.is_cut) * shape.element->size;
        shape.outline = address_map_mix(shape.length + shape.is_cut, shape.element->outline);
        shape.hash = address_map_mix(address_map_mix(shape.hash, 2 * shape.length + shape.is_cut),
                                     shape.element->hash);
    }
    vector_each (member, &shape.members) {
        uint64_t name = address_map_text(member->name);
        if (!member->shape) {
            shape.hash += address_map_mix(name, member->number); // in any order
            continue;
        }
        shape.size += member->shape->size;
        shape.outline =
            address_map_mix(address_map_mix(shape.outline, name), member->shape->outline);
        shape.hash = address_map_mix(address_map_mix(shape.hash, name + member->source),
                                     member->shape->hash);
    }
    return shape.size <= MAX_SIZE ? arena_copy(options->reader->arena, &shape, sizeof(shape))
                                  : NULL;
}

static const struct shape *text_shape(const struct shape_options *options, const char *name,
                                      const char *text)
{
    return finish(
        options, (struct shape){.kind = SHAPE_TEXT, .name = name, .text = text, .size = WORD_SIZE});
}

int64_t shape_number_of(struct value_reader *reader, const struct value *value)
{
    if (value->kind == VALUE_INTEGER || value->kind == VALUE_BOOL)
        return value->integer;
    return (int64_t)(address_map_text(value_text(reader, value)) >> 2);
}

/** Fails if another text has that number, as 1 and True do. */
static bool add_choice(struct arena *arena, struct shape *shape, const char *text, int64_t number)
{
    const char *known = address_map_get(&shape->choices, number);
    if (known)
        return strcmp(known, text) == 0;
    address_map_put(arena, &shape->choices, number, (void *)text);
    *vector_push(arena, &shape->members) = (struct shape_member){.name = text, .number = number};
    return true;
}

static const struct shape *unify_choices(const struct shape_options *options,
                                         const struct column *column)
{
    struct value_reader *reader = options->reader;
    struct shape shape = {.kind = SHAPE_CHOICE, .name = class_of(column), .size = WORD_SIZE};
    if (has_only(column, 1U << VALUE_BOOL)) {
        add_choice(reader->arena, &shape, "False", 0);
        add_choice(reader->arena, &shape, "True", 1);
    }
    bool has_other_texts = false;
    vector_each (value, &column->list) {
        has_other_texts |= (*value)->kind == VALUE_TEXT && !(*value)->is_word;
        if (!add_choice(reader->arena, &shape, (*value)->text, shape_number_of(reader, *value)))
            return NULL;
    }
    if (shape.members.count == 1)
        return text_shape(options, shape.name, shape.members.items[0].name);
    // gdb computes with a choice's number, so a long int or a Decimal would give a wrong result.
    return has_other_texts ? NULL : finish(options, shape);
}

/** Any values fit this: a struct that holds only their text. */
static const struct shape *wrap_texts(const struct shape_options *options,
                                      const struct column *column)
{
    struct arena *arena = options->reader->arena;
    struct shape choice = {.kind = SHAPE_CHOICE, .name = "repr", .size = WORD_SIZE};
    vector_each (value, &column->list) {
        struct value text = {.text = value_text(options->reader, *value)};
        add_choice(arena, &choice, text.text, shape_number_of(options->reader, &text));
    }
    struct shape wrapper = {.kind = SHAPE_STRUCT, .name = class_of(column)};
    *vector_push(arena, &wrapper.members) =
        (struct shape_member){"repr", SOURCE_SELF, finish(options, choice), 0};
    return finish(options, wrapper);
}

static const struct shape *unify_sequences(const struct shape_options *options,
                                           const struct column *column)
{
    struct arena *arena = options->reader->arena;
    const struct value *first = column->list.items[0];
    struct shape shape = {.kind = SHAPE_ARRAY};
    struct column elements = {0};
    bool is_ragged = false;
    vector_each (row, &column->list) {
        is_ragged |= (*row)->count != first->count || (*row)->total != first->total;
        shape.length = MAX(shape.length, (*row)->count);
        shape.is_cut |= (*row)->total > (*row)->count;
        for (size_t i = 0; i < (*row)->count; i++)
            add(arena, &elements, &(*row)->members[i]);
    }
    // A short row is padded with elements that have no value, which a list must not show.
    if ((is_ragged && options->is_browsed) || !(shape.element = unify(options, &elements)))
        return NULL;
    if (is_ragged)
        shape.name = class_of(column);
    else if (shape.is_cut)
        shape.name = arena_printf(arena, "%s[%zu of %" PRIu64 "...]", class_of(column),
                                  shape.length, first->total);
    else
        shape.name = arena_printf(arena, "%s[%zu]", class_of(column), shape.length);
    return finish(options, shape);
}

const char *shape_cut_text(struct arena *arena, const struct value *value)
{
    return value->total > value->count ? arena_printf(arena, "<%" PRIu64 " more: use py-print>",
                                                      value->total - value->count)
                                       : NULL;
}

static bool have_same_names(const struct value *left, const struct value *right)
{
    bool are_same = left->count == right->count && left->total == right->total;
    for (size_t i = 0; are_same && left != right && i < left->count; i++)
        are_same = strcmp(left->members[i].name, right->members[i].name) == 0;
    return are_same;
}

/** Also for one sequence whose items cannot have one type. */
static const struct shape *unify_members(const struct shape_options *options,
                                         const struct column *column)
{
    struct arena *arena = options->reader->arena;
    const struct value *first = column->list.items[0];
    vector_each (value, &column->list)
        if (!have_same_names(first, *value))
            return NULL;
    struct shape shape = {.kind = SHAPE_STRUCT, .name = class_of(column)};
    for (size_t i = 0; i < first->count; i++) {
        struct column members = {0};
        vector_each (value, &column->list)
            add(arena, &members, &(*value)->members[i]);
        const char *name = first->members[i].name;
        struct shape_member member = {name ? name : arena_printf(arena, "[%zu]", i),
                                      name ? SOURCE_NAME : SOURCE_INDEX, unify(options, &members),
                                      0};
        if (!member.shape)
            return NULL;
        *vector_push(arena, &shape.members) = member;
    }
    const char *cut = shape_cut_text(arena, first);
    if (cut)
        *vector_push(arena, &shape.members) =
            (struct shape_member){"...", SOURCE_CUT, text_shape(options, "...", cut), 0};
    return finish(options, shape);
}

static const struct shape *number_shape(const struct shape_options *options,
                                        const struct column *column)
{
    if (has_only(column, 1U << VALUE_INTEGER))
        return finish(options,
                      (struct shape){.kind = SHAPE_INTEGER, .name = "long", .size = WORD_SIZE});
    // Only a decimal holds an int exactly, and only a double prints "inf" as Python does.
    const struct value *first = column->list.items[0];
    bool is_decimal = column->kinds & 1U << VALUE_INTEGER ||
                      (options->floats_are_decimal &&
                       (column->list.count > 1 || isfinite(strtod(first->text, NULL))));
    return finish(
        options,
        is_decimal
            ? (struct shape){.kind = SHAPE_DECIMAL, .name = "_Decimal128", .size = DECIMAL_SIZE}
            : (struct shape){.kind = SHAPE_DOUBLE, .name = "double", .size = WORD_SIZE});
}

/** NULL if they have none; one value alone always has. */
static const struct shape *unify(const struct shape_options *options, const struct column *column)
{
    if (!column->list.count)
        return NULL;
    const struct value *first = column->list.items[0];
    const struct shape *shape = NULL;
    if (has_only(column, 1U << VALUE_INTEGER | 1U << VALUE_FLOAT))
        shape = number_shape(options, column);
    else if (has_only(column, 1U << VALUE_TEXT | 1U << VALUE_BOOL | 1U << VALUE_INTEGER))
        shape = unify_choices(options, column);
    else if (has_only(column, 1U << VALUE_SEQUENCE))
        shape = unify_sequences(options, column);
    if (!shape && (column->list.count == 1 || has_only(column, 1U << VALUE_RECORD)))
        shape = unify_members(options, column);
    if (!shape && column->list.count == 1)
        return text_shape(options, first->class_name, value_text(options->reader, first));
    return shape || options->is_browsed ? shape : wrap_texts(options, column);
}

const struct shape *shape_of(const struct shape_options *options, const struct value *value)
{
    struct column column = {0};
    add(options->reader->arena, &column, value);
    return unify(options, &column);
}

bool shape_needs_decimal(const struct value *value)
{
    bool has_integer = false, has_float = false;
    for (size_t i = 0; i < value->count; i++) {
        has_integer |= value->members[i].kind == VALUE_INTEGER;
        has_float |= value->members[i].kind == VALUE_FLOAT;
        if (shape_needs_decimal(&value->members[i]))
            return true;
    }
    if (value->kind != VALUE_FLOAT)
        return value->kind == VALUE_SEQUENCE && has_integer && has_float;
    char printed[32];
    double number = strtod(value->text, NULL);
    snprintf(printed, sizeof(printed), "%.17g", number);
    return isfinite(number) && strcmp(printed, value->text) != 0;
}

static const char *keep_text(struct arena *arena, const char *text)
{
    return arena_strdup(arena, text);
}

const struct shape *shape_keep(struct kept_shapes *kept, const struct shape *shape)
{
    struct arena *arena = &kept->arena;
    struct shape *copy = shape ? address_map_get(&kept->by_hash, shape->hash) : NULL;
    if (copy || !shape)
        return copy;
    copy = arena_copy(arena, shape, sizeof(*shape));
    copy->name = keep_text(arena, shape->name);
    copy->text = keep_text(arena, shape->text);
    copy->element = shape_keep(kept, shape->element);
    copy->choices = (struct address_map){0};
    vector_reserve(arena, &copy->members, shape->members.count);
    vector_each (member, &shape->members) {
        const char *name = keep_text(arena, member->name);
        *vector_push(arena, &copy->members) = (struct shape_member){
            name, member->source, shape_keep(kept, member->shape), member->number};
        if (!member->shape)
            address_map_put(arena, &copy->choices, member->number, (void *)name);
    }
    address_map_put(arena, &kept->by_hash, shape->hash, copy);
    return copy;
}
