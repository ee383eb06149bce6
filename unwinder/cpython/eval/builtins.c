#include "unwinder/cpython/eval/builtins.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "unwinder/cpython/callable.h"
#include "unwinder/cpython/eval/classes.h"
#include "unwinder/cpython/eval/compare.h"
#include "unwinder/cpython/eval/limits.h"
#include "unwinder/cpython/eval/numbers.h"
#include "unwinder/cpython/eval/operators.h"
#include "unwinder/cpython/threads.h"

static bool is_row(const struct eval_value *value)
{
    return value->kind == EVAL_ARRAY && value->array->rank;
}

static struct eval_value call_len(struct evaluator *ev, const struct eval_value *arguments,
                                  int64_t count)
{
    (void)count;
    if (classes_are_plain(ev, arguments, "__len__") &&
        (eval_has_items(arguments) || is_row(arguments)))
        return eval_integer(is_row(arguments) ? arguments->array->shape[0]
                                              : arguments->items.count);
    return eval_raise(ev, "TypeError", "object of type '%s' has no len()",
                      eval_type_name(ev, arguments));
}

static struct eval_value call_abs(struct evaluator *ev, const struct eval_value *arguments,
                                  int64_t count)
{
    (void)count;
    return operators_unary(ev, "abs", arguments);
}

static bool is_iterable(struct evaluator *ev, const struct eval_value *value)
{
    if (!classes_are_plain(ev, value, eval_has_items(value) ? "__iter__" : "__iter__ __getitem__"))
        return false;
    if (((value->kind == EVAL_SET && value->items.made) ||
         object_is_a(ev->py, value->object, "collections.OrderedDict")) &&
        value->items.count > 1)
        eval_refuse(ev, "the order of this %s", eval_type_name(ev, value));
    if (!eval_has_items(value) && !is_row(value))
        eval_raise(ev, "TypeError", "'%s' object is not iterable", eval_type_name(ev, value));
    return !ev->error;
}

static struct eval_value find_extreme(struct evaluator *ev, const char *relation,
                                      const struct eval_value *arguments, int64_t count)
{
    struct eval_value all = count > 1 ? eval_made(EVAL_TUPLE, arguments, count) : *arguments, best,
                      item;
    struct item_walk walk = {.over = &all};
    if (!is_iterable(ev, &all) || !items_next(ev, &walk, &best))
        return eval_raise(ev, "ValueError", "the iterable is empty");
    while (items_next(ev, &walk, &item))
        if (compare_by(ev, relation, &item, &best).only_limb)
            best = item;
    return best;
}

static struct eval_value call_min(struct evaluator *ev, const struct eval_value *arguments,
                                  int64_t count)
{
    return find_extreme(ev, "<", arguments, count);
}

static struct eval_value call_max(struct evaluator *ev, const struct eval_value *arguments,
                                  int64_t count)
{
    return find_extreme(ev, ">", arguments, count);
}

static bool is_exactly(struct evaluator *ev, const struct eval_value *value, enum eval_kind kind)
{
    return value->kind == kind && !value->library &&
           (!value->object || !object_type_of(ev->py, value->object)->is_subclass);
}

static bool is_machine_integer(const struct eval_value *value)
{
    return eval_is_integer(value) && !value->library && labs(numbers_clamp(value)) < INT64_MAX;
}

/**
 * From 3.12, sum() carries along what each addition of a float rounds away (Neumaier's method), if
 * it has come to the floats by small ints alone. A sum that then meets anything else is refused.
 */
static struct eval_value sum_floats(struct evaluator *ev, struct item_walk *walk, double total)
{
    double lost = 0;
    for (struct eval_value item; items_next(ev, walk, &item);) {
        bool is_float = is_exactly(ev, &item, EVAL_FLOAT);
        if (!is_float && !(is_machine_integer(&item) && classes_are_plain(ev, &item, "__radd__"))) {
            struct eval_value so_far = eval_float(total);
            operators_binary(ev, "+", &so_far, &item);
            return eval_refuse(ev, "a sum of floats and a %s", eval_type_name(ev, &item));
        }
        double term = numbers_as_double(ev, &item), next = total + term;
        if (is_float || cpython_since(ev->py, 3, 14))
            lost += fabs(total) >= fabs(term) ? (total - next) + term : (term - next) + total;
        total = next;
    }
    return eval_float(lost != 0 && isfinite(lost) ? total + lost : total);
}

static struct eval_value call_sum(struct evaluator *ev, const struct eval_value *arguments,
                                  int64_t count)
{
    struct eval_value total = count > 1 ? arguments[1] : eval_integer(0), item;
    struct item_walk walk = {.over = arguments};
    if (!is_iterable(ev, arguments) || eval_is_string(&total))
        return eval_raise(ev, "TypeError", "sum() cannot sum strings");
    bool is_small = is_exactly(ev, &total, EVAL_INT) && is_machine_integer(&total),
         may_compensate = true;
    while (!ev->error) {
        if (cpython_since(ev->py, 3, 12) && !is_small && may_compensate &&
            is_exactly(ev, &total, EVAL_FLOAT))
            return sum_floats(ev, &walk, total.real);
        if (!items_next(ev, &walk, &item))
            break;
        if (cpython_since(ev->py, 3, 14) && total.kind == EVAL_COMPLEX)
            return eval_refuse(ev, "a sum of complex numbers");
        total = operators_binary(ev, "+", &total, &item);
        may_compensate = is_small;
        is_small &= (is_exactly(ev, &item, EVAL_INT) || item.kind == EVAL_BOOL) &&
                    is_machine_integer(&item) && is_machine_integer(&total);
    }
    return total;
}

/** Gives 0, with an error, if the class is a library's, or the program has rebound its name. */
static uint64_t class_of(struct evaluator *ev, const struct eval_value *value)
{
    struct cpython *py = ev->py;
    if (value->object)
        return object_type_of(py, value->object)->address;
    const struct object_type *numpy_class =
        value->numpy_class ? object_type_at(py, dict_lookup(py, threads_module_globals(py, "numpy"),
                                                            value->numpy_class))
                           : NULL;
    if (numpy_class)
        return numpy_class->address;
    const char *name = eval_type_name(ev, value);
    uint64_t builtins =
        threads_module_globals(py, cpython_since(py, 3, 0) ? "builtins" : "__builtin__");
    const struct object_type *class = value->kind == EVAL_NONE
                                          ? object_type_of(py, dict_lookup(py, builtins, "None"))
                                          : object_type_at(py, dict_lookup(py, builtins, name));
    if (class && strcmp(class->name, name) == 0 && !(class->flags & TYPE_FLAG_HEAP) &&
        (value->kind != EVAL_INT || cpython_since(py, 3, 0)))
        return class->address;
    eval_refuse(ev, "the class of this %s", name);
    return 0;
}

static struct eval_value call_type(struct evaluator *ev, const struct eval_value *arguments,
                                   int64_t count)
{
    (void)count;
    return eval_load(ev, class_of(ev, arguments));
}

static bool is_instance(struct evaluator *ev, const struct eval_value *value,
                        const struct eval_value *wanted, int depth)
{
    uint64_t order[TYPE_MAX_BASES], class = class_of(ev, value);
    if (wanted->kind == EVAL_TUPLE && depth < EVAL_MAX_DEPTH) {
        struct item_walk walk = {.over = wanted};
        for (struct eval_value one; items_next(ev, &walk, &one);)
            if (is_instance(ev, value, &one, depth + 1))
                return true;
        return false;
    }
    if (class == wanted->object || !classes_are_plain(ev, wanted, "__instancecheck__ __bases__"))
        return true;
    if (wanted->kind == EVAL_TUPLE || !object_is(ev->py, wanted->object, OBJECT_TYPE))
        eval_raise(ev, "TypeError", "isinstance() takes a class or a tuple of classes");
    for (size_t i = 0, count = object_type_order(ev->py, class, order); i < count; i++)
        if (order[i] == wanted->object)
            return true;
    // A proxy, such as a mock, may claim another class. Those of C that have no dict do not.
    const struct object_type *type = object_type_at(ev->py, class);
    if (type &&
        (type->flags & TYPE_FLAG_HEAP || strstr(type->name, "roxy") ||
         type->kind == OBJECT_OLD_INSTANCE) &&
        classes_attribute(ev, value, "__class__").object != class)
        eval_refuse(ev, "%s.__class__", type->name);
    return false;
}

static struct eval_value call_isinstance(struct evaluator *ev, const struct eval_value *arguments,
                                         int64_t count)
{
    (void)count;
    return eval_bool(is_instance(ev, &arguments[0], &arguments[1], 0));
}

static const struct {
    const char *name;
    int64_t least, most; // arguments
    struct eval_value (*call)(struct evaluator *ev, const struct eval_value *arguments,
                              int64_t count);
} functions[] = {{"len", 1, 1, call_len},
                 {"abs", 1, 1, call_abs},
                 {"min", 1, INT64_MAX, call_min},
                 {"max", 1, INT64_MAX, call_max},
                 {"sum", 1, 2, call_sum},
                 {"type", 1, 1, call_type},
                 {"isinstance", 2, 2, call_isinstance}};

/** By the object and not by the name that led to it, which the program may have rebound. */
static const char *name_of(struct cpython *py, uint64_t function)
{
    const struct object_type *class =
        object_is(py, function, OBJECT_TYPE) ? object_type_at(py, function) : NULL;
    if (class)
        return class->flags & TYPE_FLAG_HEAP ? "" : class->name;
    uint64_t module = cpython_field(py, function, py->at.builtin_self);
    bool is_builtin =
        object_is(py, function, OBJECT_BUILTIN) &&
        (cpython_since(py, 3, 0)
             ? object_is(py, module, OBJECT_MODULE) &&
                   object_equals_text(py, dict_attribute(py, module, "__name__"), "builtins")
             : !module);
    struct callable callable;
    return is_builtin && callable_read(py, function, &callable) && callable.name ? callable.name
                                                                                 : "";
}

struct eval_value builtins_call(struct evaluator *ev, const struct eval_value *function,
                                const struct eval_value *arguments, int64_t count)
{
    const char *name = name_of(ev->py, function->object);
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (strcmp(name, functions[i].name) == 0 && count >= functions[i].least &&
            count <= functions[i].most)
            return functions[i].call(ev, arguments, count);
    return eval_refuse(ev, "this call");
}
