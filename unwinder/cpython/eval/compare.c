#include "unwinder/cpython/eval/compare.h"

#include <math.h>
#include <string.h>

#include "unwinder/cpython/eval/classes.h"
#include "unwinder/cpython/eval/limits.h"
#include "unwinder/cpython/eval/numbers.h"
#include "unwinder/cpython/libraries/library_class.h"

#define EQUALITY "__eq__ __ne__ __cmp__"
#define ORDERING "__lt__ __le__ __gt__ __ge__ __cmp__"

static enum eval_order order_of(struct evaluator *ev, const char *relation, struct eval_value left,
                                struct eval_value right, int depth);

static bool is_ordering(const char *relation)
{
    return strchr("<>", *relation);
}

bool compare_is_true(struct evaluator *ev, const struct eval_value *value)
{
    if (!classes_are_plain(ev, value, "__bool__ __nonzero__ __len__"))
        return false;
    struct eval_value plain = items_unbox(ev, *value);
    if (plain.kind == EVAL_ARRAY || plain.kind == EVAL_DTYPE ||
        (value->kind == EVAL_ARRAY && !eval_is_number(&plain)))
        eval_refuse(ev, "the truth of this %s", eval_type_name(ev, value));
    if (eval_is_number(&plain))
        return eval_is_integer(&plain) ? plain.signed_size
                                       : plain.real != 0 || plain.imaginary != 0;
    return eval_has_items(&plain) ? plain.items.count : plain.kind != EVAL_NONE;
}

/** A container takes an item to equal itself, even a NaN. */
static bool are_same_items(struct evaluator *ev, const struct eval_value *left,
                           const struct eval_value *right, int depth)
{
    if (left->object && left->object == right->object)
        return true;
    if (left->kind == EVAL_FLOAT && right->kind == EVAL_FLOAT && isnan(left->real) &&
        isnan(right->real) && !left->object && !right->object)
        eval_raise(ev, "", "whether two NaNs are one object is not known");
    return order_of(ev, "==", *left, *right, depth + 1) == ORDER_EQUAL;
}

static bool is_frozen(struct evaluator *ev, const struct eval_value *set)
{
    return object_is_a(ev->py, set->object, "frozenset");
}

static void check_hashable(struct evaluator *ev, const struct eval_value *key, int depth)
{
    // Enum's own hash agrees with its equality, which is identity.
    bool is_enum =
        library_class_of(ev->py, key->object)->kind == LIBRARY_ENUM && key->kind == EVAL_OBJECT;
    if (!is_enum && !classes_are_plain(ev, key, "__hash__"))
        return;
    if (key->library == EVAL_TORCH || key->kind == EVAL_SLICE || key->kind == EVAL_DTYPE ||
        depth > EVAL_MAX_DEPTH ||
        (key->kind == EVAL_ARRAY && !key->array->rank &&
         library_class_of(ev->py, key->object)->kind != LIBRARY_NUMPY_SCALAR))
        eval_refuse(ev, "the hash of this %s", eval_type_name(ev, key));
    if ((key->kind >= EVAL_LIST && key->kind <= EVAL_DICT && !is_frozen(ev, key)) ||
        (key->kind == EVAL_ARRAY && key->array->rank))
        eval_raise(ev, "TypeError", "unhashable type: '%s'", eval_type_name(ev, key));
    struct item_walk walk = {.over = key};
    for (struct eval_value item; key->kind == EVAL_TUPLE && items_next(ev, &walk, &item);)
        check_hashable(ev, &item, depth + 1);
}

/** Python compares only keys of one hash, so a key that cannot be compared matters only if none
 * fits. */
static bool find_key(struct evaluator *ev, struct item_walk *walk, const struct eval_value *key,
                     int depth)
{
    struct error *doubt = NULL;
    bool is_found = false;
    for (struct eval_value other; !is_found && items_next(ev, walk, &other);) {
        is_found = are_same_items(ev, key, &other, depth);
        // A narrow float can equal a number whose hash is another.
        if (is_found && key->object != other.object && (key->library || other.library) &&
            !eval_is_string(key) &&
            numbers_as_double(ev, (struct eval_value[]){items_unbox(ev, *key)}) !=
                numbers_as_double(ev, (struct eval_value[]){items_unbox(ev, other)}))
            is_found = false;
        if (is_found && key->object != other.object)
            check_hashable(ev, &other, depth);
        is_found &= !ev->error;
        error_destroy(doubt ? ev->error : NULL);
        doubt = doubt ? doubt : ev->error;
        ev->error = NULL;
    }
    if (is_found || ev->error)
        error_destroy(doubt);
    else
        ev->error = doubt;
    return is_found;
}

bool compare_find_key(struct evaluator *ev, struct item_walk *walk, const struct eval_value *key)
{
    check_hashable(ev, key, 0);
    return find_key(ev, walk, key, 0);
}

static enum eval_order order_of_counts(int64_t left, int64_t right)
{
    return left < right ? ORDER_BELOW : left > right ? ORDER_ABOVE : ORDER_EQUAL;
}

static enum eval_order order_of_strings(struct evaluator *ev, const struct eval_value *left,
                                        const struct eval_value *right)
{
    for (int64_t i = 0; i < MIN(left->items.count, right->items.count) && eval_may_go_on(ev); i++) {
        uint32_t a = items_character(ev, left, i), b = items_character(ev, right, i);
        if (left->kind != right->kind && (a | b) > 0x7f)
            eval_refuse(ev, "comparing str with unicode");
        if (a != b)
            return order_of_counts(a, b);
    }
    return order_of_counts(left->items.count, right->items.count);
}

static enum eval_order order_of_sequences(struct evaluator *ev, const char *relation,
                                          const struct eval_value *left,
                                          const struct eval_value *right, int depth)
{
    if (!is_ordering(relation) && left->items.count != right->items.count)
        return ORDER_NONE;
    for (int64_t i = 0; i < MIN(left->items.count, right->items.count) && eval_may_go_on(ev); i++) {
        struct eval_value a = items_at(ev, left, i), b = items_at(ev, right, i);
        if (!are_same_items(ev, &a, &b, depth))
            return is_ordering(relation) ? order_of(ev, relation, a, b, depth + 1) : ORDER_NONE;
    }
    return order_of_counts(left->items.count, right->items.count);
}

/** A dict or a set is below one that has all of its items, and more. */
static enum eval_order order_of_tables(struct evaluator *ev, const char *relation,
                                       const struct eval_value *left,
                                       const struct eval_value *right, int depth)
{
    enum eval_order order = order_of_counts(left->items.count, right->items.count);
    if (order != ORDER_EQUAL && !is_ordering(relation))
        return ORDER_NONE;
    struct item_walk walk = {.over = order == ORDER_ABOVE ? right : left};
    for (struct eval_value key; items_next(ev, &walk, &key);) {
        struct item_walk other = {.over = order == ORDER_ABOVE ? left : right};
        if (!find_key(ev, &other, &key, depth) ||
            (left->kind == EVAL_DICT &&
             !are_same_items(ev, (struct eval_value[]){items_mapped(ev, &walk)},
                             (struct eval_value[]){items_mapped(ev, &other)}, depth)))
            return ORDER_NONE;
    }
    if (left->object != right->object && left->items.count > 1 &&
        object_is_a(ev->py, left->object, "collections.OrderedDict") &&
        object_is_a(ev->py, right->object, "collections.OrderedDict"))
        eval_refuse(ev, "comparing the orders of two OrderedDicts");
    return order;
}

static enum eval_order order_of(struct evaluator *ev, const char *relation, struct eval_value left,
                                struct eval_value right, int depth)
{
    const char *methods = is_ordering(relation) ? ORDERING : EQUALITY;
    if (depth > EVAL_MAX_DEPTH)
        eval_raise(ev, "", "these are nested over %d deep", EVAL_MAX_DEPTH);
    if (!classes_are_plain(ev, &left, methods) || !classes_are_plain(ev, &right, methods))
        return ORDER_NONE;
    left = items_unbox(ev, left);
    right = items_unbox(ev, right);
    bool is_python_2 = !cpython_since(ev->py, 3, 0), has_library = left.library || right.library;
    ev->has_compared_scalars |= has_library;
    if (eval_is_number(&left) && eval_is_number(&right) &&
        (!is_ordering(relation) || (left.kind != EVAL_COMPLEX && right.kind != EVAL_COMPLEX)))
        return numbers_compare(ev, &left, &right);
    if (eval_is_string(&left) && eval_is_string(&right) && (left.kind == right.kind || is_python_2))
        return order_of_strings(ev, &left, &right);
    if (left.kind == EVAL_DTYPE && right.kind == EVAL_DTYPE && left.library == right.library &&
        strcmp(left.dtype, right.dtype) == 0 && !is_ordering(relation))
        return ORDER_EQUAL;
    if (left.kind == right.kind && left.kind >= EVAL_TUPLE && left.kind <= EVAL_DEQUE)
        return order_of_sequences(ev, relation, &left, &right, depth);
    if (left.kind == right.kind &&
        (left.kind == EVAL_SET || (left.kind == EVAL_DICT && !is_ordering(relation))))
        return order_of_tables(ev, relation, &left, &right, depth);
    // An array compares item by item, and a scalar turns a sequence into an array.
    bool is_scalar_and_other =
        left.kind <= EVAL_STR && right.kind <= EVAL_STR && left.kind && right.kind;
    if ((has_library && (is_ordering(relation) || !is_scalar_and_other)) ||
        (is_python_2 && is_ordering(relation)))
        eval_refuse(ev, "comparing a %s with a %s", eval_type_name(ev, &left),
                    eval_type_name(ev, &right));
    if (is_ordering(relation))
        eval_raise(ev, "TypeError", "'%s' not supported between instances of '%s' and '%s'",
                   relation, eval_type_name(ev, &left), eval_type_name(ev, &right));
    return left.kind == right.kind && (left.kind == EVAL_NONE || left.object == right.object)
               ? ORDER_EQUAL
               : ORDER_NONE;
}

static bool is_singleton(const struct eval_value *value)
{
    return value->kind == EVAL_NONE || (value->kind == EVAL_BOOL && !value->library);
}

static bool is_same_object(struct evaluator *ev, const struct eval_value *left,
                           const struct eval_value *right)
{
    if (left->kind == EVAL_BOOL && right->kind == EVAL_BOOL && (left->library || right->library))
        eval_refuse(ev, "the identity of a library's bool");
    if (is_singleton(left) || is_singleton(right))
        return is_singleton(left) && is_singleton(right) && left->kind == right->kind &&
               (left->kind == EVAL_NONE || left->only_limb == right->only_limb);
    if (left->object && right->object)
        return left->object == right->object;
    // The interpreter shares some equal values, such as small ints, and not others.
    if (left->library || right->library ||
        (left->kind == right->kind && left->kind < EVAL_LIST &&
         (left->kind == EVAL_FLOAT || order_of(ev, "==", *left, *right, 0) == ORDER_EQUAL)))
        eval_raise(ev, "", "whether these are one object is up to the interpreter; use ==");
    return false;
}

static bool has_substring(struct evaluator *ev, const struct eval_value *whole,
                          const struct eval_value *part)
{
    bool is_byte =
        whole->kind == EVAL_BYTES && eval_is_integer(part) && cpython_since(ev->py, 3, 0);
    uint32_t byte = is_byte ? numbers_clamp(part) : 0;
    if (part->kind == EVAL_ARRAY || (part->library && !eval_is_string(part)) ||
        (whole->kind != part->kind && !cpython_since(ev->py, 3, 0)) ||
        (whole->kind == EVAL_BYTES && part->kind == EVAL_OBJECT))
        eval_refuse(ev, "looking for a %s in a string", eval_type_name(ev, part));
    if (is_byte && (uint64_t)numbers_clamp(part) > UINT8_MAX)
        eval_raise(ev, "ValueError", "byte must be in range(0, 256)");
    if (!is_byte && whole->kind != part->kind)
        eval_raise(ev, "TypeError", "a %s cannot be in a %s", eval_type_name(ev, part),
                   eval_type_name(ev, whole));
    struct eval_value wanted = is_byte ? eval_made(EVAL_BYTES, &byte, 1) : *part;
    for (int64_t start = 0; eval_may_go_on(ev) && start + wanted.items.count <= whole->items.count;
         start++) {
        int64_t i = 0;
        while (i < wanted.items.count && eval_may_go_on(ev) &&
               items_character(ev, whole, start + i) == items_character(ev, &wanted, i))
            i++;
        if (i == wanted.items.count)
            return true;
    }
    return false;
}

static bool contains(struct evaluator *ev, const struct eval_value *whole,
                     const struct eval_value *item)
{
    struct item_walk walk = {.over = whole};
    if (!classes_are_plain(ev, whole,
                           eval_has_items(whole) ? "__contains__"
                                                 : "__contains__ __iter__ __getitem__"))
        return false;
    if (eval_is_string(whole))
        return has_substring(ev, whole, item);
    // A set is sought in a set as a frozen one.
    if (whole->kind == EVAL_SET || whole->kind == EVAL_DICT)
        return whole->kind == EVAL_SET && item->kind == EVAL_SET
                   ? find_key(ev, &walk, item, 0)
                   : compare_find_key(ev, &walk, item);
    if (whole->library && (whole->kind != EVAL_ARRAY || whole->array->rank != 1 ||
                           !eval_is_number(item) || whole->array->item > ITEM_FLOAT))
        eval_refuse(ev, "looking in this %s", eval_type_name(ev, whole));
    if (!whole->library && !eval_has_items(whole))
        eval_raise(ev, "TypeError", "argument of type '%s' is not iterable",
                   eval_type_name(ev, whole));
    for (struct eval_value other; !ev->error && items_next(ev, &walk, &other);)
        if (are_same_items(ev, item, &other, 0))
            return true;
    return false;
}

struct eval_value compare_by(struct evaluator *ev, const char *relation,
                             const struct eval_value *left, const struct eval_value *right)
{
    bool is_negated = strstr(relation, "not") || *relation == '!';
    if (strstr(relation, "is"))
        return eval_bool(is_same_object(ev, left, right) != is_negated);
    if (strstr(relation, "in"))
        return eval_bool(contains(ev, right, left) != is_negated);
    enum eval_order order = order_of(ev, relation, *left, *right, 0);
    struct eval_value truth = eval_bool(((order == ORDER_EQUAL && strchr(relation, '=')) ||
                                         (order == ORDER_BELOW && *relation == '<') ||
                                         (order == ORDER_ABOVE && *relation == '>')) != is_negated);
    // Whether the result is Python's bool or a library's depends on which operand was asked.
    if (left->library || right->library || (is_ordering(relation) && ev->has_compared_scalars))
        truth.library = MAX(MAX(left->library, right->library), EVAL_NUMPY);
    truth.width = 1;
    return truth;
}
