#include "debugger/control/condition.h"

#include <string.h>

#include "debugger/control/comparison.h"
#include "unwinder/support/text.h"

enum { MAX_CONDITION_SIZE = 8192 };

struct condition {
    enum { CONDITION_COMPARISON, CONDITION_NOT, CONDITION_AND, CONDITION_OR } kind;
    struct comparison comparison;
    const struct condition *first, *second;
};

/** The loosest come first. */
static const struct {
    const char *text;
    int kind;
} joints[] = {
    {" or ", CONDITION_OR}, {"||", CONDITION_OR}, {" and ", CONDITION_AND}, {"&&", CONDITION_AND}};

/** NULL if the text is none. */
static const struct condition *parse(struct arena *arena, const char *start, const char *end)
{
    struct condition *ret = arena_alloc(arena, sizeof(*ret));
    const char *text = path_trim(arena, start, end);
    end = text + strlen(text);
    for (size_t i = 0; i < COUNT_OF(joints); i++) {
        for (const char *at = text; *(at = path_find_mark(at, " |&")); at++) {
            if (!text_starts_with(at, joints[i].text))
                continue;
            ret->kind = joints[i].kind;
            ret->first = parse(arena, text, at);
            ret->second = parse(arena, at + strlen(joints[i].text), end);
            return ret->first && ret->second ? ret : NULL;
        }
    }
    if (text_starts_with(text, "not ") || text_starts_with(text, "not(")) {
        ret->kind = CONDITION_NOT;
        return (ret->first = parse(arena, text + strlen("not"), end)) ? ret : NULL;
    }
    if (*text == '(' && path_find_mark(text + 1, ")") == end - 1)
        return parse(arena, text + 1, end - 1);
    return comparison_parse(arena, text, &ret->comparison) ? ret : NULL;
}

struct error *condition_parse(struct arena *arena, const char *text, const struct condition **ret)
{
    if (strlen(text) > MAX_CONDITION_SIZE)
        return error_create("a condition has at most %d bytes", MAX_CONDITION_SIZE);
    if ((*ret = parse(arena, text, text + strlen(text))))
        return NULL;
    return error_create("a condition is made of tests such as `self.step %% 100 == 0`, "
                        "`len(batch) < size` and `loss is None`, with `and`, `or` and `not`");
}

struct error *condition_evaluate(const struct condition *condition, struct cpython *py,
                                 const struct python_frame *frame, bool *ret)
{
    if (condition->kind == CONDITION_COMPARISON)
        return comparison_evaluate(&condition->comparison, py, frame, ret);
    struct error *error = condition_evaluate(condition->first, py, frame, ret);
    if (!error && condition->kind == CONDITION_NOT)
        *ret = !*ret;
    else if (!error && *ret == (condition->kind == CONDITION_AND))
        return condition_evaluate(condition->second, py, frame, ret);
    return error;
}
