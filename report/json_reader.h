/** JSON, parsed by jansson. Long lists go item by item: as one tree they would take gigabytes. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "unwinder/support/memory.h"

struct json_reader {
    const char *at, *end;
    struct arena *trees; // owns the values that are read; the caller may change it between them
};

/** The next value, whole. NULL if the text is not JSON. */
json_t *json_reader_value(struct json_reader *reader);

/** Reads one item of the list that is the member `key`. Fails if the text is not JSON. */
typedef bool json_item_reader(struct json_reader *reader, const char *key, void *context);

/**
 * As json_reader_value(). But if it is an object, the items of its lists that `keys` names go to
 * `read_item`, and those lists are empty in the result. `keys` is separated by spaces.
 */
json_t *json_reader_object(struct json_reader *reader, const char *keys,
                           json_item_reader *read_item, void *context);
