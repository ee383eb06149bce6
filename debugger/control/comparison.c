#include "debugger/control/comparison.h"

#include <inttypes.h>
#include <string.h>

#include "debugger/py_print.h"
#include "debugger/values/attribute.h"
#include "debugger/values/members.h"
#include "unwinder/cpython/object.h"
#include "unwinder/support/text.h"

enum order { BELOW, EQUAL, ABOVE, UNORDERED, UNLIKE };

static const struct relation {
    const char *text;
    bool holds[UNLIKE + 1];
    bool is_identity;
} relations[] = {
    {"==", {[EQUAL] = true}, false},
    {"!=", {true, false, true, true, true}, false},
    {"<=", {[BELOW] = true, [EQUAL] = true}, false},
    {">=", {[ABOVE] = true, [EQUAL] = true}, false},
    {"<", {[BELOW] = true}, false},
    {">", {[ABOVE] = true}, false},
    {" is not ", {true, false, true, true, true}, true},
    {" is ", {[EQUAL] = true}, true},
};

/** A float is read as the double that Python would make of it; an int keeps 64 bits. */
static bool parse_number(const char *text, long double *ret)
{
    char *end;
    bool is_truth = text_matches_any(text, "True False");
    *ret = is_truth ? *text == 'T' : strpbrk(text, ".e") ? strtod(text, &end) : strtold(text, &end);
    return is_truth || (*text && !*end);
}

static bool parse_literal(struct arena *arena, const char *text, const struct relation *relation,
                          struct literal *ret)
{
    struct path holder;
    *ret = (struct literal){.text = text};
    ret->is_number = parse_number(text, &ret->number);
    if (path_parse(arena, arena_printf(arena, "x[%s]", text), &holder) && holder.steps.count == 1 &&
        holder.steps.items->kind == STEP_STRING)
        ret->string = holder.steps.items;
    if (relation->is_identity)
        return text_matches_any(text, "None True False");
    return ret->is_number || ret->string || strcmp(text, "None") == 0;
}

static bool parse_operand(struct arena *arena, const char *text, const char *end,
                          struct operand *ret)
{
    text = path_trim(arena, text, end);
    const char *sign = path_find_mark(text, "%");
    char *rest = NULL;
    *ret = (struct operand){.modulus = *sign ? strtoll(sign + 1, &rest, 10) : 0};
    text = path_trim(arena, text, sign);
    if ((ret->is_length = text_starts_with(text, "len(") && text_ends_with(text, ")")))
        text = path_trim(arena, text + strlen("len("), text + strlen(text) - 1);
    return (!rest || (!*rest && ret->modulus > 0 && ret->modulus < INT64_MAX)) &&
           path_parse(arena, text, &ret->path) && !strchr("0123456789", *ret->path.root);
}

bool comparison_parse(struct arena *arena, const char *text, struct comparison *ret)
{
    const char *end = text + strlen(text);
    *ret = (struct comparison){0};
    for (const char *at = text; *(at = path_find_mark(at, "=!<> ")); at++) {
        for (const struct relation *relation = relations;
             relation < relations + COUNT_OF(relations); relation++) {
            if (!text_starts_with(at, relation->text))
                continue;
            const char *rest = at + strlen(relation->text);
            struct operand *right = arena_alloc(arena, sizeof(*right));
            ret->relation = relation;
            if (!parse_literal(arena, path_trim(arena, rest, end), relation, &ret->literal))
                ret->right = right;
            return parse_operand(arena, text, at, &ret->left) &&
                   (!ret->right ||
                    (!relation->is_identity && parse_operand(arena, rest, end, right)));
        }
    }
    return parse_operand(arena, text, end, &ret->left);
}

/** What an operand comes to. */
struct outcome {
    struct part part; // its object is 0 for a number that has been worked out
    const char *text; // its repr
    const char *type_name;
};

static struct error *find_length(struct cpython *py, const struct outcome *of, uint64_t *ret)
{
    struct part part = of->part;
    struct characters text;
    struct members members = {0};
    if (part.kind == PART_RANGE || (part.kind == PART_SHAPE && !part.is_one_extent)) {
        *ret = part.count;
        return NULL;
    }
    bool is_whole =
        part.kind == PART_WHOLE && !attribute_is_python_method(py, part.object, "__len__");
    if (is_whole)
        members_read(py, part.object, 0, 0, py->arena, &members);
    if ((part.kind == PART_ARRAY || (is_whole && array_read(py, part.object, &part.array))) &&
        part.array.rank)
        *ret = part.array.shape[0];
    else if (is_whole && object_characters(py, part.object, &text))
        *ret = text.length;
    else if (members.kind == MEMBERS_ITEMS || members.kind == MEMBERS_KEYS)
        *ret = members.total;
    else
        return error_create("this %s has no length that can be read", of->type_name);
    return NULL;
}

static struct error *work_out(const struct operand *operand, struct cpython *py,
                              const struct python_frame *frame, struct outcome *ret)
{
    struct error *error =
        py_print_find(&(struct py_print){.py = py, .frame = &(struct frame){.python = frame}},
                      &operand->path, &ret->part);
    if (error)
        return error;
    AUTO_BUFFER struct buffer text = {0};
    struct array array;
    if (ret->part.kind == PART_WHOLE && array_read(py, ret->part.object, &array) && !array.rank)
        array_append_item(py, &array, array.data, &text);
    else if (!operand->is_length)
        subscript_append_part(py, &ret->part, &text);
    const struct object_type *type = object_type_of(py, ret->part.object);
    ret->text = arena_strdup(py->arena, buffer_text(&text));
    ret->type_name = type ? type->name : "object";
    uint64_t length = 0;
    if (operand->is_length && !(error = find_length(py, ret, &length)))
        *ret = (struct outcome){.text = arena_printf(py->arena, "%" PRIu64, length),
                                .type_name = "int"};
    if (error || !operand->modulus)
        return error;
    long double number;
    if (!parse_number(ret->text, &number) || !(number > INT64_MIN && number < INT64_MAX) ||
        number != (int64_t)number)
        return error_create("%% takes a whole number of up to 64 bits, not this %s",
                            ret->type_name);
    int64_t rest = (int64_t)number % operand->modulus;
    rest += rest < 0 ? operand->modulus : 0;
    *ret = (struct outcome){.text = arena_printf(py->arena, "%" PRId64, rest), .type_name = "int"};
    return NULL;
}

static enum order order_of(long double left, long double right)
{
    return left < right ? BELOW : left > right ? ABOVE : left == right ? EQUAL : UNORDERED;
}

static enum order compare_string(struct cpython *py, const struct part *part,
                                 const struct path_step *string)
{
    struct characters text;
    if (!object_is(py, part->object, string->is_bytes ? OBJECT_BYTES : OBJECT_STR) ||
        !object_characters(py, part->object, &text))
        return UNLIKE;
    uint64_t index = part->kind == PART_RANGE ? part->first : 0,
             end = part->kind == PART_RANGE ? index + part->count : text.length;
    vector_each (wanted, &string->characters) {
        uint32_t character;
        if (index == end || !object_next_character(py, &text, &index, &character))
            return BELOW;
        if (character != *wanted)
            return order_of(character, *wanted);
    }
    return index == end ? EQUAL : ABOVE;
}

static bool is_built_in(const struct object_type *type)
{
    return type && type->kind != OBJECT_OTHER && type->kind != OBJECT_ARRAY && !type->is_subclass;
}

/** Fails for an object whose class decides how it compares. */
static bool compare(struct cpython *py, const struct outcome *left, const struct relation *relation,
                    const struct literal *right, enum order *ret)
{
    const struct object_type *type = object_type_of(py, left->part.object);
    bool is_by_name = relation->is_identity || strcmp(right->text, "None") == 0;
    long double number;
    bool is_number = parse_number(left->text, &number);
    *ret = UNLIKE;
    // NumPy's True is not Python's.
    if (is_by_name)
        *ret = left->part.kind == PART_WHOLE && is_built_in(type) &&
                       strcmp(left->text, right->text) == 0
                   ? EQUAL
                   : UNLIKE;
    else if (is_number && right->is_number)
        *ret = order_of(number, right->number);
    else if (right->string && !is_number)
        *ret = compare_string(py, &left->part, right->string);
    return *ret != UNLIKE || is_by_name || is_number || is_built_in(type);
}

static struct error *find_truth(struct cpython *py, const struct outcome *of, bool *ret)
{
    long double number;
    uint64_t length = 0;
    const struct object_type *type = object_type_of(py, of->part.object);
    if (parse_number(of->text, &number) || object_is(py, of->part.object, OBJECT_NONE)) {
        *ret = number != 0;
        return NULL;
    }
    struct error *error = is_built_in(type) ? find_length(py, of, &length) : NULL;
    *ret = length;
    if (!error && is_built_in(type))
        return NULL;
    error_destroy(error);
    return error_create("this %s cannot be told true or false; try `is not None`", of->type_name);
}

struct error *comparison_evaluate(const struct comparison *comparison, struct cpython *py,
                                  const struct python_frame *frame, bool *ret)
{
    const struct relation *relation = comparison->relation;
    struct literal literal = comparison->literal;
    struct outcome left, right;
    struct error *error = work_out(&comparison->left, py, frame, &left);
    if (error || !relation)
        return error ? error : find_truth(py, &left, ret);
    if (comparison->right && (error = work_out(comparison->right, py, frame, &right)))
        return error;
    if (comparison->right && !parse_literal(py->arena, right.text, relation, &literal))
        return error_create("this %s cannot be compared with a %s", left.type_name,
                            right.type_name);
    enum order order;
    if (!compare(py, &left, relation, &literal, &order) ||
        (order == UNLIKE && strpbrk(relation->text, "<>")))
        return error_create("this %s cannot be compared with %s", left.type_name, literal.text);
    *ret = relation->holds[order];
    return NULL;
}
