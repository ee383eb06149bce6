#include "report/job/json_reader.h"

#include <jansson.h>
#include <limits.h>
#include <string.h>

enum { MAX_NESTING = 64 };

static const char *skip_space(const char *at, const char *end)
{
    while (at < end && (*at == ' ' || *at == '\t' || *at == '\n' || *at == '\r'))
        at++;
    return at;
}

static const char *skip_digits(const char *at, const char *end)
{
    const char *start = at;
    while (at < end && *at >= '0' && *at <= '9')
        at++;
    return at > start ? at : NULL;
}

// Each check_*() gives what follows the value, or NULL.

/** Escapes and UTF-8 are rare, and left to jansson. */
static const char *check_string(const char *start, const char *end)
{
    bool is_plain = true;
    for (const char *at = start + 1; at < end; at++) {
        if (*at == '"') {
            json_t *parsed = is_plain ? NULL
                                      : json_loadb(start, at + 1 - start,
                                                   JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
            bool is_valid = is_plain || parsed;
            json_decref(parsed);
            return is_valid ? at + 1 : NULL;
        }
        if (*at == '\\' || (signed char)*at < ' ') {
            is_plain = false;
            at += *at == '\\';
        }
    }
    return NULL;
}

static const char *check_number(const char *at, const char *end)
{
    at += *at == '-';
    at = at < end && *at == '0' ? at + 1 : skip_digits(at, end);
    if (at && at < end && *at == '.')
        at = skip_digits(at + 1, end);
    if (at && at + 1 < end && (*at == 'e' || *at == 'E'))
        at = skip_digits(at + 1 + (at[1] == '+' || at[1] == '-'), end);
    return at;
}

static const char *check_value(const char *at, const char *end, int depth);

static const char *check_container(const char *at, const char *end, int depth)
{
    char closing = *at == '{' ? '}' : ']';
    const char *first = skip_space(at + 1, end);
    if (first < end && *first == closing)
        return first + 1;
    do {
        at = skip_space(at + 1, end);
        if (closing == '}') {
            at = at < end && *at == '"' ? check_string(at, end) : NULL;
            if (!at || (at = skip_space(at, end)) == end || *at++ != ':')
                return NULL;
        }
        at = check_value(at, end, depth + 1);
    } while (at && (at = skip_space(at, end)) < end && *at == ',');
    return at && at < end && *at == closing ? at + 1 : NULL;
}

static const char *check_value(const char *at, const char *end, int depth)
{
    at = skip_space(at, end);
    if (at == end || depth > MAX_NESTING)
        return NULL;
    if (*at == '"')
        return check_string(at, end);
    if (*at == '{' || *at == '[')
        return check_container(at, end, depth);
    const char *word = *at == 't' ? "true" : *at == 'f' ? "false" : *at == 'n' ? "null" : NULL;
    if (!word)
        return check_number(at, end);
    return (size_t)(end - at) >= strlen(word) && memcmp(at, word, strlen(word)) == 0
               ? at + strlen(word)
               : NULL;
}

bool json_is_valid(struct json_span text)
{
    return text.start && check_value(text.start, text.end, 0) == text.end;
}

static const char *skip_string(const char *at, const char *end)
{
    for (;;) {
        at = memchr(at + 1, '"', end - at - 1);
        size_t backslashes = 0;
        while (at[-1 - (ptrdiff_t)backslashes] == '\\')
            backslashes++;
        if (backslashes % 2 == 0)
            return at + 1;
    }
}

static const char *skip_value(const char *at, const char *end)
{
    if (*at != '"' && *at != '{' && *at != '[')
        return check_value(at, end, 0);
    int depth = 0;
    do {
        depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
        at = *at == '"' ? skip_string(at, end) : at + 1;
    } while (depth);
    return at;
}

bool json_next(struct json_span container, const char **at, struct json_span *key,
               struct json_span *value)
{
    const char *end = container.end;
    if (!container.start || *container.start != (key ? '{' : '['))
        return false;
    const char *next = skip_space(*at ? *at : container.start + 1, end);
    if (next == end - 1)
        return false;
    next = skip_space(next + (*next == ','), end);
    if (key) {
        *key = (struct json_span){next, skip_string(next, end)};
        next = skip_space(skip_space(key->end, end) + 1, end);
    }
    *at = skip_value(next, end);
    *value = (struct json_span){next, *at};
    return true;
}

bool json_equals(struct json_span value, const char *text)
{
    size_t size = strlen(text);
    return value.start && (size_t)(value.end - value.start) == size + 2 && *value.start == '"' &&
           memcmp(value.start + 1, text, size) == 0;
}

void json_members(struct json_span object, const char *const *names, size_t count,
                  struct json_span *ret)
{
    memset(ret, 0, count * sizeof(*ret));
    struct json_span key, value;
    for (const char *at = NULL; json_next(object, &at, &key, &value);)
        for (size_t i = 0; i < count; i++)
            if (key.start[1] == names[i][0] && json_equals(key, names[i]))
                ret[i] = value;
}

const char *json_text(struct arena *arena, struct json_span value)
{
    if (!value.start || *value.start != '"')
        return NULL;
    size_t size = value.end - value.start;
    if (!memchr(value.start, '\\', size))
        return arena_copy(arena, value.start + 1, size - 2);
    json_t *parsed = json_loadb(value.start, size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    const char *text = parsed ? arena_strdup(arena, json_string_value(parsed)) : NULL;
    json_decref(parsed);
    return text;
}

int json_count(struct json_span value, int fallback)
{
    if (!value.start || skip_digits(value.start, value.end) != value.end)
        return fallback;
    long count = strtol(value.start, NULL, 10);
    return count <= INT_MAX ? (int)count : fallback;
}
