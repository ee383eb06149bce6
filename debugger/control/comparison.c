#include "debugger/control/comparison.h"

#include <math.h>
#include <string.h>

#include "debugger/py_print.h"
#include "unwinder/cpython/object.h"
#include "unwinder/support/text.h"

enum order { BELOW, EQUAL, ABOVE, UNORDERED, UNLIKE };

static const struct {
    const char *text;
    bool holds[UNLIKE + 1];
} operators[] = {
    {"==", {[EQUAL] = true}},
    {"!=", {true, false, true, true, true}},
    {"<=", {[BELOW] = true, [EQUAL] = true}},
    {">=", {[ABOVE] = true, [EQUAL] = true}},
    {"<", {[BELOW] = true}},
    {">", {[ABOVE] = true}},
    {" is not ", {true, false, true, true, true}},
    {" is ", {[EQUAL] = true}},
};

/** A float is read as the double that Python would make of it; an int keeps 64 bits. */
static bool parse_number(const char *text, long double *ret)
{
    char *end;
    bool is_truth = text_matches_any(text, "True False");
    *ret = is_truth ? *text == 'T' : strpbrk(text, ".e") ? strtod(text, &end) : strtold(text, &end);
    return is_truth || (*text && !*end);
}

static bool parse_literal(struct arena *arena, const char *text, struct comparison *ret)
{
    struct path holder;
    text += strspn(text, " \t");
    ret->literal = text;
    ret->is_number = parse_number(text, &ret->number);
    if (path_parse(arena, arena_printf(arena, "x[%s]", text), &holder) && holder.steps.count == 1 &&
        holder.steps.items->kind == STEP_STRING)
        ret->string = holder.steps.items;
    if (*ret->operator== ' ')
        return text_matches_any(text, "None True False");
    return ret->is_number || ret->string || strcmp(text, "None") == 0;
}

struct error *comparison_parse(struct arena *arena, const char *text, struct comparison *ret)
{
    // An operator inside a key or a string leaves no path before it.
    for (const char *at = text; *at; at++) {
        for (size_t i = 0; i < COUNT_OF(operators); i++) {
            *ret = (struct comparison){.operator= operators[i].text };
            if (text_starts_with(at, ret->operator) &&
                path_parse(arena, arena_copy(arena, text, at - text), &ret->left) &&
                parse_literal(arena, arena_strdup(arena, at + strlen(ret->operator)), ret))
                return NULL;
        }
    }
    return error_create("a condition is what py-print takes, one of == != < <= > >= is, and a "
                        "number, a string, None, True or False");
}

static enum order order_of(long double left, long double right)
{
    return left < right ? BELOW : left > right ? ABOVE : left == right ? EQUAL : UNORDERED;
}

static enum order compare_string(struct cpython *py, uint64_t object,
                                 const struct path_step *string)
{
    struct characters text;
    if (!object_is(py, object, string->is_bytes ? OBJECT_BYTES : OBJECT_STR) ||
        !object_characters(py, object, &text))
        return UNLIKE;
    uint64_t index = 0;
    vector_each (wanted, &string->characters) {
        uint32_t character;
        if (index == text.length || !object_next_character(py, &text, &index, &character))
            return BELOW;
        if (character != *wanted)
            return order_of(character, *wanted);
    }
    return index == text.length ? EQUAL : ABOVE;
}

/** Fails for an object whose class decides how it compares. */
static bool compare(const struct comparison *comparison, struct cpython *py, struct part part,
                    enum order *ret)
{
    AUTO_BUFFER struct buffer text = {0};
    const struct object_type *type = object_type_of(py, part.object);
    bool is_whole = part.kind == PART_WHOLE, is_identity = *comparison->operator== ' ';
    if (is_whole && !is_identity && array_read(py, part.object, &part.array) && !part.array.rank)
        array_append_item(py, &part.array, part.array.data, &text);
    else
        subscript_append_part(py, &part, &text);
    long double number;
    bool is_number = parse_number(buffer_text(&text), &number);
    *ret = UNLIKE;
    if (is_identity || strcmp(comparison->literal, "None") == 0)
        *ret = strcmp(buffer_text(&text), comparison->literal) == 0 ? EQUAL : UNLIKE;
    else if (is_number && comparison->is_number)
        *ret = order_of(number, comparison->number);
    else if (is_whole && comparison->string)
        *ret = compare_string(py, part.object, comparison->string);
    else if (comparison->string && part.kind == PART_RANGE && type && type->kind == OBJECT_STR)
        *ret = strcmp(buffer_text(&text), comparison->literal) == 0 ? EQUAL : UNORDERED;
    return *ret != UNLIKE || is_identity || is_number || strcmp(comparison->literal, "None") == 0 ||
           (type && type->kind != OBJECT_OTHER && type->kind != OBJECT_ARRAY && !type->is_subclass);
}

struct error *comparison_evaluate(const struct comparison *comparison, struct cpython *py,
                                  const struct python_frame *frame, bool *ret)
{
    struct part part;
    struct error *error =
        py_print_find(&(struct py_print){.py = py, .frame = &(struct frame){.python = frame}},
                      &comparison->left, &part);
    if (error)
        return error;
    enum order order;
    bool is_ordering = strpbrk(comparison->operator, "<>");
    if (!compare(comparison, py, part, &order) || (order == UNLIKE && is_ordering)) {
        const struct object_type *type = object_type_of(py, part.object);
        return error_create("this %s cannot be compared with %s", type ? type->name : "object",
                            comparison->literal);
    }
    for (size_t i = 0; i < COUNT_OF(operators); i++)
        if (strcmp(operators[i].text, comparison->operator) == 0)
            *ret = operators[i].holds[order];
    return NULL;
}
