#include "report/json_reader.h"

#include <string.h>

#include "unwinder/support/text.h"

/** jansson makes a block for every value, and is faster if they are freed all at once. */
static struct arena *trees;

static void *allocate(size_t size)
{
    return arena_alloc(trees, size);
}

static void keep(void *block)
{
    (void)block;
}

static void skip_space(struct json_reader *reader)
{
    while (reader->at < reader->end && *reader->at && strchr(" \t\r\n", *reader->at))
        reader->at++;
}

static bool accept(struct json_reader *reader, char punctuation)
{
    skip_space(reader);
    bool is_next = reader->at < reader->end && *reader->at == punctuation;
    reader->at += is_next;
    skip_space(reader);
    return is_next;
}

static void use_arena(struct arena *arena)
{
    trees = arena;
    json_set_alloc_funcs(allocate, keep);
}

json_t *json_reader_value(struct json_reader *reader)
{
    json_error_t result;
    use_arena(reader->trees);
    json_t *value = json_loadb(reader->at, reader->end - reader->at,
                               JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DISABLE_EOF_CHECK, &result);
    reader->at += value ? result.position : 0;
    return value;
}

static json_t *read_list(struct json_reader *reader, const char *key, json_item_reader *read_item,
                         void *context)
{
    for (bool is_first = true; !accept(reader, ']'); is_first = false)
        if ((!is_first && !accept(reader, ',')) || !read_item(reader, key, context))
            return NULL;
    use_arena(reader->trees);
    return json_array();
}

json_t *json_reader_object(struct json_reader *reader, const char *keys,
                           json_item_reader *read_item, void *context)
{
    if (!accept(reader, '{'))
        return json_reader_value(reader);
    use_arena(reader->trees);
    json_t *object = json_object();
    for (bool is_first = true; !accept(reader, '}'); is_first = false) {
        const char *key =
            is_first || accept(reader, ',') ? json_string_value(json_reader_value(reader)) : NULL;
        if (!key || !accept(reader, ':'))
            return NULL;
        json_t *value = text_matches_any(key, keys) && accept(reader, '[')
                            ? read_list(reader, key, read_item, context)
                            : json_reader_value(reader);
        if (json_object_set_new(object, key, value) != 0)
            return NULL;
    }
    return object;
}
