#include "report/import/saved_view.h"

#include "report/import/saved_frame.h"
#include "report/json_reader.h"
#include "unwinder/support/text.h"

struct pruning {
    struct saved_values values;
    const struct view *view;
    bool with_locals;
};

/** jansson limits the depth of what it parses. */
static void prune(const struct pruning *pruning, json_t *value, bool has_frames)
{
    for (size_t i = json_array_size(value); i--;) {
        json_t *item = json_array_get(value, i);
        if (!has_frames) {
            prune(pruning, item, false);
            continue;
        }
        struct frame frame = saved_frame_read(&pruning->values, item);
        if (!view_shows(pruning->view, &frame))
            json_array_remove(value, i);
        else if (!pruning->with_locals)
            json_object_del(item, "locals");
    }
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        prune(pruning, json_object_iter_value(at),
              text_matches_any(json_object_iter_key(at), "frames allocated_by freed_by"));
}

void saved_view_put(const char *text, size_t size, const struct view *view, bool with_locals,
                    bool with_tasks, struct buffer *out)
{
    AUTO_ARENA struct arena arena = {0};
    json_t *process = json_reader_value(&(struct json_reader){text, text + size, &arena});
    if (!with_tasks)
        json_object_del(process, "tasks");
    prune(&(struct pruning){{&arena, &arena, &(struct strings){0}}, view, with_locals}, process,
          false);
    const char *pruned = json_dumps(process, JSON_ENSURE_ASCII | JSON_REAL_PRECISION(10));
    buffer_puts(out, pruned ? pruned : "{}");
}
