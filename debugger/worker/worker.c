#include "debugger/worker/worker.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "debugger/commands/tasks.h"
#include "debugger/control/control.h"
#include "debugger/control/typed.h"
#include "debugger/expressions/expressions.h"
#include "debugger/frames/selected.h"
#include "debugger/frames/shield.h"
#include "debugger/frames/threads.h"
#include "debugger/gdb/channel.h"
#include "debugger/gdb/pages.h"
#include "debugger/gdb/processor.h"
#include "debugger/jit/numba_frames.h"
#include "debugger/session/session.h"
#include "debugger/worker/restart.h"
#include "unwinder/support/process.h"
#include "unwinder/support/text.h"
#include "unwinder/target/files.h"

static const struct {
    const char *verbs;
    void (*handle)(struct session *session, struct request *request);
} handlers[] = {
    {"greet", start_handle_greeting},   {"start", start_handle},
    {"attach", start_handle_attach},    {"show", show_handle},
    {"captions", show_handle_captions}, {"host", selected_handle_host},
    {"view", query_handle_view},        {"status", query_handle_status},
    {"why", query_handle_why},          {"tasks", tasks_handle_list},
    {"threads", threads_handle_list},   {"names", threads_handle_names},
    {"py-*", query_handle_python},      {"breakpoints", objects_handle_breakpoints},
    {"control", control_handle},        {"until", typed_handle_until},
    {"jump", typed_handle_jump},        {"new-ui", start_handle_new_ui},
    {"unload", show_handle_unload},
};

/** Keep nothing of the debugger's: not its terminal, its Ctrl-C, or the pipes to its front end. */
static void leave_debugger(void)
{
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    process_keep_only(STDIN_FILENO);
    files_raise_limit();
}

/**
 * As one command: after each, gdb runs the breakpoint's own, and may warn that it has lost its
 * location. But in one, it would put the running command's arguments in the place of "$arg0".
 */
static void send_reply(const struct request *request)
{
    const char *reply = buffer_text(&request->reply);
    bool is_one_line = strchr(reply, '\n') == strrchr(reply, '\n');
    AUTO_FREE char *script =
        memory_printf(is_one_line || strstr(reply, "$arg") ? "%s" : "if 1\n%send\n", reply);
    channel_send(WIRE_DONE, 0, script, strlen(script));
}

static void answer(struct session *session, const char *text, bool can_read)
{
    struct request request;
    request_parse(text, can_read, &request);
    buffer_printf(&request.reply, "_pyframes-set $pyframes_waiting %d\n", request.is_whole - 1);
    if (request.is_whole) {
        control_follow_inferior(session, request.inferior);
        processor_note_debugger(session->record.debugger_version = request.debugger_version);
    } else if (!session->record.has_lost_request) {
        session->record.has_lost_request = true;
        request_echo(
            &request,
            "pyframes: the debugger could not describe its target; backtraces are its own\n");
    }
    for (size_t i = 0; request.is_whole && i < COUNT_OF(handlers); i++)
        if (text_matches_any(request.verb, handlers[i].verbs))
            handlers[i].handle(session, &request);
    session->record.is_eager = request.is_eager;
    control_finish_reply(session, &request);
    // The module can mend the pc after an -exec-return only in a process of this machine.
    bool is_remote =
        session->capture && !session->core_key && !session->capture->target->is_local_process;
    if (request.is_eager)
        channel_send(WIRE_FOLLOW_MI, is_remote, NULL, 0);
    send_reply(&request);
    request_deinit(&request);
}

static void answer_fast_stop(struct session *session, bool may_be_landing,
                             const struct buffer *payload)
{
    struct request request = {.text = "",
                              .marker = "",
                              .debugger_version = session->record.debugger_version,
                              .can_read = true,
                              .is_eager = true};
    const struct registers *frame = (const struct registers *)payload->data;
    if (payload->size == sizeof(*frame) &&
        (!may_be_landing || control_handle_landing(session, frame, &request)))
        show_handle_fast_stop(session, frame, &request);
    send_reply(&request);
    request_deinit(&request);
}

static void answer_typed(struct session *session, const struct buffer *payload)
{
    struct request request = {.text = "", .marker = "", .is_eager = session->record.is_eager};
    struct typed_commands commands;
    typed_commands_parse(&request.arena, payload, &commands);
    request_set(&request, "waiting", 0);
    if (!commands.pc)
        control_handle_typed(session, &commands, &request);
    else if (!control_handle_watch(session, &commands, &request))
        expressions_route(session, &request, &commands);
    send_reply(&request);
    request_deinit(&request);
}

void worker_serve(bool is_resuming)
{
    static struct session session;
    restart_watch(&session, is_resuming);
    session.parking = &session.record.parking;
    leave_debugger();
    processor_note_debugger(session.record.debugger_version);
    for (;;) {
        const struct buffer *payload;
        enum wire_type type = channel_next_request(&payload);
        if (type == WIRE_OBJECT) {
            channel_send(WIRE_DONE, objects_handle_offer(&session, payload), NULL, 0);
        } else if (type == WIRE_FRAME) {
            shield_unwind(payload);
            channel_send(WIRE_DONE, 0, NULL, 0);
        } else if (type == WIRE_HIDE) {
            show_handle_hiding(&session);
            numba_frames_retract(&session);
            channel_send(WIRE_DONE, 0, NULL, 0);
        } else if (type == WIRE_QUESTION) {
            if (payload->size == sizeof(struct registers))
                control_handle_question((const struct registers *)payload->data);
            channel_send(WIRE_DONE, 0, NULL, 0);
        } else if (type == WIRE_TYPED) {
            answer_typed(&session, payload);
        } else if (type == WIRE_FAST_STOP || type == WIRE_LANDING) {
            answer_fast_stop(&session, type == WIRE_LANDING, payload);
        } else {
            answer(&session, buffer_text(payload), type == WIRE_REQUEST);
        }
        pages_end_stop();
        restart_commit();
    }
}
