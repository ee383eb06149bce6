#include "debugger/control/breakpoints/quiet_reply.h"

#include <string.h>

#include "debugger/trampoline/traced_thread.h"
#include "unwinder/support/text.h"

/** The room holds the request's serial, the address of each line, a zero, and then the lines. */
enum { ROOM = 1024 };

uint64_t quiet_reply_make_room(struct control *control)
{
    static const char empty[ROOM];
    return padding_put(&control->parking->padding, &control->inferior.program->modules,
                       control->inferior.thread.tid, empty, sizeof(empty));
}

void quiet_reply_write(struct control *control, const struct request *request)
{
    AUTO_BUFFER struct buffer table = {0}, lines = {0};
    AUTO_FREE char *copy = memory_printf("%s", buffer_text(&request->reply));
    size_t count = 0;
    for (char *rest = copy, *line; (line = strsep(&rest, "\n")) && *line; count++) {
        if (text_starts_with(line, "if ") || text_starts_with(line, "while ") ||
            text_starts_with(line, "define "))
            return;
        buffer_append(&lines, line, strlen(line) + 1);
    }
    buffer_put_integer(&table, request->quiet_serial, 8);
    for (size_t at = 0; at < lines.size; at += strlen(lines.data + at) + 1)
        buffer_put_integer(&table, control->reply_address + 8 * (count + 2) + at, 8);
    buffer_put_integer(&table, 0, 8);
    buffer_append(&table, lines.data, lines.size);
    if (control->reply_address && table.size <= ROOM)
        traced_thread_write(control->inferior.thread.tid, control->reply_address, table.data,
                            table.size);
}
