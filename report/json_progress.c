#include "report/json_progress.h"

#include "analysis/progress.h"
#include "report/json_writer.h"
#include "report/sentences/progress.h"
#include "report/view.h"

static const char *state_of(const struct snapshot *snapshot, const struct stack *main)
{
    if (progress_has_ceased(snapshot))
        return "stuck";
    enum pace pace = progress_pace(main);
    return pace == PACE_STILL || pace == PACE_SPINS || pace == PACE_BEHIND
               ? "waiting"
               : view_progress_names[main->progress];
}

void json_progress_put(struct buffer *out, const struct snapshot *snapshot)
{
    const struct stack *main = progress_main(snapshot);
    if (!main)
        return;
    const struct motion *motion = main->motion;
    AUTO_ARENA struct arena arena = {0};
    json_put_open(out, "progress", '{');
    json_put_string(out, "state", state_of(snapshot, main));
    json_put_raw(out, "seconds", arena_printf(&arena, "%.10g", motion->seconds));
    json_put_integer(out, "looks", motion->samples);
    json_put_integer(out, "looks_in_collective", motion->in_group_wait);
    json_put_open(out, "places", '[');
    vector_each (haunt, &motion->haunts) {
        json_put_open(out, NULL, '{');
        json_put_string(out, "function", haunt->function);
        json_put_string(out, "file", haunt->file);
        json_put_number(out, "line", haunt->line);
        json_put_integer(out, "looks", haunt->samples);
        json_put_close(out, '}');
    }
    json_put_close(out, ']');
    struct strings sentences = {0};
    progress_tell(&arena, snapshot, &sentences);
    json_put_strings(out, "summary", sentences.items, sentences.count);
    json_put_close(out, '}');
}
