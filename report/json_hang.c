#include "report/json_hang.h"

#include "report/json_writer.h"

void json_hang_put(struct buffer *out, const struct snapshot *snapshot, const struct hang *hang,
                   const struct sentences *sentences)
{
    (void)snapshot;
    if (!hang->deadlocks.count)
        return;
    json_put_open(out, "deadlocks", '[');
    vector_each (deadlock, &hang->deadlocks) {
        json_put_open(out, NULL, '{');
        json_put_open(out, "tids", '[');
        vector_each (stack, &deadlock->stacks)
            json_put_integer(out, NULL, (*stack)->tid);
        json_put_close(out, ']');
        json_put_string(out, "summary",
                        sentences->deadlocks.items[deadlock - hang->deadlocks.items]);
        json_put_close(out, '}');
    }
    json_put_close(out, ']');
}
