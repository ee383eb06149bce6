#include "unwinder/cpython/eval/operators.h"

#include <stdlib.h>
#include <string.h>

#include "unwinder/cpython/eval/classes.h"
#include "unwinder/cpython/eval/items.h"
#include "unwinder/cpython/eval/numbers.h"

static const struct {
    const char *sign, *method;
} methods[] = {{"+", "add"}, {"-", "sub"},  {"*", "mul"},     {"/", "truediv"}, {"//", "floordiv"},
               {"%", "mod"}, {"**", "pow"}, {"<<", "lshift"}, {">>", "rshift"}, {"&", "and"},
               {"|", "or"},  {"^", "xor"},  {"@", "matmul"}};

struct eval_value operators_unary(struct evaluator *ev, const char *sign,
                                  const struct eval_value *value)
{
    if (!classes_are_plain(ev, value,
                           *sign == '-'   ? "__neg__"
                           : *sign == '+' ? "__pos__"
                           : *sign == '~' ? "__invert__"
                                          : "__abs__"))
        return *value;
    struct eval_value number = items_unbox(ev, *value);
    if (eval_is_number(&number))
        return numbers_unary(ev, sign, &number);
    if (value->library)
        return eval_refuse(ev, "arithmetic on a whole %s", eval_type_name(ev, value));
    return eval_raise(ev, "TypeError", "bad operand type for %s: '%s'", sign,
                      eval_type_name(ev, value));
}

/** Whether a built-in type gives the operator a meaning that is not worked out here. */
static bool has_other_meaning(struct evaluator *ev, const char *sign, const struct eval_value *left,
                              const struct eval_value *right)
{
    return left->library || right->library || (*sign == '%' && eval_is_string(left)) ||
           left->kind == EVAL_DEQUE || right->kind == EVAL_DEQUE ||
           (left->kind == right->kind && ((left->kind == EVAL_SET && strchr("-&|^", *sign)) ||
                                          (left->kind == EVAL_DICT && *sign == '|'))) ||
           (*sign == '|' && (object_is(ev->py, left->object, OBJECT_TYPE) ||
                             object_is(ev->py, right->object, OBJECT_TYPE))) ||
           (*sign == '+' && left->kind == EVAL_BYTES && right->kind == EVAL_OBJECT) ||
           (*sign == '*' && (classes_overridden(ev, left, "__index__") ||
                             classes_overridden(ev, right, "__index__"))) ||
           (eval_is_string(left) && eval_is_string(right) && !cpython_since(ev->py, 3, 0));
}

struct eval_value operators_binary(struct evaluator *ev, const char *sign,
                                   const struct eval_value *left, const struct eval_value *right)
{
    size_t row = 0;
    while (strcmp(methods[row].sign, sign) != 0)
        row++;
    // Python 2 has another name for division.
    if (left->object)
        classes_are_plain(ev, left,
                          arena_printf(ev->arena, "__%s__%s", methods[row].method,
                                       *sign == '/' ? " __div__" : ""));
    if (right->object)
        classes_are_plain(ev, right,
                          arena_printf(ev->arena, "__r%s__%s", methods[row].method,
                                       *sign == '/' ? " __rdiv__" : ""));
    struct eval_value a = items_unbox(ev, *left), b = items_unbox(ev, *right);
    if (ev->error)
        return a;
    if (eval_is_number(&a) && eval_is_number(&b))
        return numbers_binary(ev, sign, &a, &b);
    bool is_plain = !left->library && !right->library;
    if (is_plain && strcmp(sign, "+") == 0 && eval_is_sequence(&a) && a.kind == b.kind)
        return items_join(ev, &a, &b, 1);
    const struct eval_value *sequence = eval_is_sequence(&a) ? &a : &b,
                            *times = sequence == &a ? &b : &a;
    if (is_plain && strcmp(sign, "*") == 0 && eval_is_sequence(sequence) && eval_is_integer(times))
        return labs(numbers_clamp(times)) == INT64_MAX
                   ? eval_raise(ev, "", "the count is too large")
                   : items_join(ev, sequence, NULL, numbers_clamp(times));
    if (has_other_meaning(ev, sign, left, right))
        return eval_refuse(ev, "%s %s %s", eval_type_name(ev, left), sign,
                           eval_type_name(ev, right));
    return eval_raise(ev, "TypeError", "unsupported operand type(s) for %s: '%s' and '%s'", sign,
                      eval_type_name(ev, left), eval_type_name(ev, right));
}
