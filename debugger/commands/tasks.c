#include "debugger/commands/tasks.h"

#include <string.h>

#include "debugger/frames/sample.h"
#include "report/text.h"
#include "unwinder/support/text.h"
#include "unwinder/tasks/tasks.h"

bool tasks_sample(struct session *session)
{
    if (!session->capture)
        return false;
    tasks_read(session->capture, false);
    tasks_complete(session->capture);
    sample_drop_if_abandoned(session);
    return session->capture;
}

void tasks_handle_list(struct session *session, struct request *request)
{
    if (!request->thread || !tasks_sample(session)) {
        request_echo(request, "No process or core file could be read: see `pyframes status`.\n");
        return;
    }
    AUTO_BUFFER struct buffer text = {0};
    report_tasks(session->capture->snapshot, &text);
    vector_each (warning, &session->capture->target->warnings) {
        if (!strstr(*warning, "tasks") && !strstr(*warning, "greenlets"))
            continue;
        buffer_puts(&text, "Warning: ");
        text_append_escaped(&text, *warning);
        buffer_putc(&text, '\n');
    }
    request_echo(request, buffer_text(&text) + strspn(buffer_text(&text), "\n"));
}
