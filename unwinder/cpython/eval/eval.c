#include "unwinder/cpython/eval/eval.h"

#include <string.h>

#include "unwinder/cpython/eval/builtins.h"
#include "unwinder/cpython/eval/classes.h"
#include "unwinder/cpython/eval/compare.h"
#include "unwinder/cpython/eval/operators.h"
#include "unwinder/cpython/eval/subscript.h"
#include "unwinder/cpython/variables.h"

/** The flags that Python 2's `from __future__ import` leaves on a code object. */
enum { FUTURE_DIVISION = 0x2000, FUTURE_UNICODE_LITERALS = 0x20000 };

static bool is_as_in_python_2(const struct evaluator *ev, const struct eval_scope *scope,
                              unsigned future)
{
    return !cpython_since(ev->py, 3, 0) && !(scope->frame && scope->frame->code->flags & future);
}

static struct eval_value look_up(struct evaluator *ev, const struct eval_scope *scope,
                                 const char *name)
{
    const char *place = "";
    uint64_t object = scope->frame ? variables_lookup(ev->py, scope->frame, name, &place) : 0;
    if (object)
        return eval_load(ev, object);
    const char *text = scope->frame ? variables_text(scope->frame, name) : NULL;
    if (text && strchr("-0123456789", *text) && !strchr(text, 'i'))
        return eval_tree(ev, scope, parser_parse(ev->arena, text, PARSE_EXPRESSION).tree);
    if (text)
        return *text == '<' ? eval_raise(ev, "", "%s is %s", name, text)
                            : eval_float(strtod(text, NULL));
    return strcmp(place, "local") == 0
               ? eval_raise(ev, "UnboundLocalError", "the variable '%s' has no value yet", name)
               : eval_raise(ev, "NameError", "name '%s' is not defined", name);
}

/** A later key of a set or a dict that equals an earlier one only replaces its value. */
static struct eval_value make_table(struct evaluator *ev, enum eval_kind kind,
                                    struct eval_value *parts, int64_t count)
{
    int64_t width = kind == EVAL_DICT ? 2 : 1;
    struct eval_value table = eval_made(kind, parts, 0);
    for (int64_t i = 0; i < count && !ev->error; i += width) {
        struct item_walk walk = {.over = &table};
        if (!compare_find_key(ev, &walk, &parts[i]))
            memmove(&parts[width * table.items.count++], &parts[i], width * sizeof(*parts));
        else if (kind == EVAL_DICT)
            parts[2 * walk.index - 1] = parts[i + 1];
    }
    return table;
}

static struct eval_value chain(struct evaluator *ev, const struct eval_scope *scope,
                               const struct node *tree)
{
    struct eval_value left = eval_tree(ev, scope, tree->parts.items[0]), truth = left;
    for (size_t i = 1; i < tree->parts.count && (i == 1 || truth.only_limb); i++) {
        struct eval_value right = eval_tree(ev, scope, tree->parts.items[i]);
        if (ev->error)
            break;
        truth = compare_by(ev, tree->parts.items[i]->relation, &left, &right);
        left = right;
    }
    return truth;
}

static struct eval_value short_circuit(struct evaluator *ev, const struct eval_scope *scope,
                                       const struct node *tree)
{
    struct eval_value value = eval_tree(ev, scope, tree->parts.items[0]);
    for (size_t i = 1;
         i < tree->parts.count && compare_is_true(ev, &value) == (tree->kind == NODE_AND); i++)
        value = eval_tree(ev, scope, tree->parts.items[i]);
    return value;
}

/** For the nodes that need the values of all their parts. */
static struct eval_value apply(struct evaluator *ev, const struct eval_scope *scope,
                               const struct node *tree, struct eval_value *parts)
{
    int64_t count = (int64_t)tree->parts.count;
    struct eval_value value;
    switch (tree->kind) {
    case NODE_ATTRIBUTE:
        return subscript_array_attribute(ev, parts, tree->text, &value)
                   ? value
                   : classes_attribute(ev, parts, tree->text);
    case NODE_SUBSCRIPT:
        return scope->slices_by_position && parts[1].kind == EVAL_SLICE && parts->object &&
                       parts->kind >= EVAL_DEQUE && parts->kind <= EVAL_DICT
                   ? subscript_by_position(ev, parts, parts + 1)
                   : subscript_apply(ev, parts, parts + 1);
    case NODE_CALL:
        return builtins_call(ev, parts, parts + 1, count - 1);
    case NODE_UNARY:
        return operators_unary(ev, tree->text, parts);
    case NODE_NOT:
        return eval_bool(!compare_is_true(ev, parts));
    case NODE_BINARY:
        if (strcmp(tree->text, "/") != 0 || !is_as_in_python_2(ev, scope, FUTURE_DIVISION))
            return operators_binary(ev, tree->text, parts, parts + 1);
        return parts[0].library || parts[1].library
                   ? eval_refuse(ev, "this division")
                   : operators_binary(
                         ev, eval_is_integer(parts) && eval_is_integer(parts + 1) ? "//" : "/",
                         parts, parts + 1);
    default:
        return tree->constant.kind == EVAL_SET || tree->constant.kind == EVAL_DICT
                   ? make_table(ev, tree->constant.kind, parts, count)
                   : eval_made(tree->constant.kind, parts, count);
    }
}

static struct eval_value evaluate(struct evaluator *ev, const struct eval_scope *scope,
                                  const struct node *tree)
{
    struct node *const *nodes = tree->parts.items;
    if (!eval_may_go_on(ev))
        return (struct eval_value){.kind = EVAL_NONE};
    if (tree == scope->bound)
        return eval_load(ev, scope->bound_object);
    switch (tree->kind) {
    case NODE_PLAIN_STRING:
        return is_as_in_python_2(ev, scope, FUTURE_UNICODE_LITERALS) ? nodes[0]->constant
                                                                     : tree->constant;
    case NODE_CONSTANT:
        return tree->constant;
    case NODE_NAME:
        return look_up(ev, scope, tree->text);
    case NODE_COMPARISON:
        return chain(ev, scope, tree);
    case NODE_AND:
    case NODE_OR:
        return short_circuit(ev, scope, tree);
    case NODE_CONDITIONAL:
        return eval_tree(
            ev, scope,
            nodes[compare_is_true(ev, (struct eval_value[]){eval_tree(ev, scope, nodes[1])}) ? 0
                                                                                             : 2]);
    default:
        break;
    }
    struct eval_value *parts = arena_alloc(ev->arena, (tree->parts.count + 1) * sizeof(*parts));
    for (size_t i = 0; i < tree->parts.count; i++)
        parts[i] = eval_tree(ev, scope, nodes[i]);
    return ev->error ? (struct eval_value){.kind = EVAL_NONE} : apply(ev, scope, tree, parts);
}

struct eval_value eval_tree(struct evaluator *ev, const struct eval_scope *scope,
                            const struct node *tree)
{
    struct eval_value value = evaluate(ev, scope, tree);
    // A read that has failed gives 0, which could pass for an answer.
    return ev->error || eval_may_go_on(ev) ? value : (struct eval_value){.kind = EVAL_NONE};
}

struct error *eval_condition(struct cpython *py, const struct python_frame *frame,
                             const struct node *tree, bool *ret)
{
    struct evaluator ev = {.py = py, .arena = py->arena};
    struct eval_value value = eval_tree(&ev, &(struct eval_scope){.frame = frame}, tree);
    *ret = compare_is_true(&ev, &value);
    return ev.error;
}
