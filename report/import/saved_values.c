#include "report/import/saved_values.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_WARNINGS = 10 };

static void warn(const struct saved_values *values, const char *key, const char *problem)
{
    AUTO_FREE char *text = memory_printf("a `%s` in the report %s", key, problem);
    vector_each (warning, values->warnings)
        if (strcmp(*warning, text) == 0)
            return;
    if (values->warnings->count < MAX_WARNINGS)
        *vector_push(values->lasting, values->warnings) = arena_strdup(values->lasting, text);
}

static const json_t *member_of(const struct saved_values *values, const json_t *object,
                               const char *key, json_type type)
{
    const json_t *value = json_object_get(object, key);
    if (!value || json_is_null(value) || (type == JSON_TRUE && json_is_false(value)))
        return NULL;
    if (json_typeof(value) == type)
        return value;
    warn(values, key, "is damaged: it has the wrong type");
    return NULL;
}

const char *saved_text(const struct saved_values *values, const json_t *object, const char *key)
{
    return arena_strdup(values->arena,
                        json_string_value(member_of(values, object, key, JSON_STRING)));
}

int saved_count(const struct saved_values *values, const json_t *object, const char *key,
                int fallback)
{
    const json_t *value = member_of(values, object, key, JSON_INTEGER);
    json_int_t count = value ? json_integer_value(value) : fallback;
    if (!value || (count >= 0 && count <= INT_MAX))
        return (int)count;
    warn(values, key, "is damaged: it is out of range");
    return fallback;
}

uint64_t saved_address(const struct saved_values *values, const json_t *object, const char *key)
{
    const char *text = json_string_value(member_of(values, object, key, JSON_STRING));
    char *end = "";
    uint64_t address = text ? strtoull(text, &end, 16) : 0;
    if (*end)
        warn(values, key, "is damaged: it is no address");
    return *end ? 0 : address;
}

bool saved_flag(const struct saved_values *values, const json_t *object, const char *key)
{
    return member_of(values, object, key, JSON_TRUE);
}

const json_t *saved_list(const struct saved_values *values, const json_t *object, const char *key)
{
    return member_of(values, object, key, JSON_ARRAY);
}

void saved_texts(const struct saved_values *values, const json_t *object, const char *key,
                 const char *member, struct strings *ret)
{
    const json_t *list = saved_list(values, object, key);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        const char *text = json_string_value(member ? json_object_get(item, member) : item);
        if (text)
            *vector_push(values->lasting, ret) = arena_strdup(values->lasting, text);
        else
            warn(values, key, "is damaged: an item has no text");
    }
}

size_t saved_choice(const struct saved_values *values, const json_t *object, const char *key,
                    const char *const *names, size_t count)
{
    const char *text = json_string_value(member_of(values, object, key, JSON_STRING));
    for (size_t i = 0; i < count; i++)
        if (!text || (names[i] && strcmp(text, names[i]) == 0))
            return i;
    AUTO_FREE char *problem =
        memory_printf("is \"%.40s\", which is damaged or is from a later pyframes", text);
    warn(values, key, problem);
    return count;
}
