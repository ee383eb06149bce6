/** The commands that print something: `pyframes view`, `status`, `threads` and `why`. */
#include <string.h>

#include "debugger/described_target.h"
#include "debugger/session.h"
#include "report/sentences/phrases.h"
#include "report/text.h"
#include "unwinder/capture/gather.h"
#include "unwinder/support/text.h"

static const char *const view_names[] = {
    [VIEW_FULL] = "full", [VIEW_BRIEF] = "brief", [VIEW_OFF] = "off"};

void query_handle_view(struct session *session, struct request *request)
{
    for (size_t view = 0; view < COUNT_OF(view_names); view++) {
        if (strcmp(request->argument, view_names[view]) == 0) {
            session->record.view = view;
            return;
        }
    }
    request_echo(request, arena_printf(&request->arena,
                                       "The view is %s. Usage: pyframes view full|brief|off\n",
                                       view_names[session->record.view]));
}

static void describe_python(const struct capture *capture, struct buffer *out)
{
    const struct cpython *py = &capture->python;
    if (py->state == CPYTHON_ABSENT) {
        buffer_puts(out, "Python: none found\n");
        return;
    }
    buffer_printf(out, "Python: %s%s in ", py->version_text ? py->version_text : "unknown version",
                  py->free_threaded ? " (free-threaded)" : "");
    text_append_escaped(out, py->module->path ? py->module->path : "an unnamed file");
    if (py->state != CPYTHON_RUNNING)
        buffer_puts(out,
                    py->state == CPYTHON_IDLE ? ", not started or shut down" : ", not supported");
    buffer_putc(out, '\n');
}

static void describe_snapshot(const struct session *session, struct buffer *out)
{
    const struct capture *capture = session->capture;
    buffer_printf(out, "Target: %sprocess %d\n", session->core_key ? "the core of " : "",
                  capture->target->pid);
    describe_python(capture, out);
    size_t threads = 0, frames = 0, numba_frames = 0;
    vector_each (thread, &capture->threads) {
        threads += thread->python.frames.count > 0;
        frames += thread->python.frames.count;
        vector_each (frame, &thread->stack.frames)
            numba_frames += frame->kind == FRAME_NUMBA;
    }
    buffer_printf(out, "Threads: %zu, of which %zu with Python frames\n", capture->threads.count,
                  threads);
    buffer_printf(out, "Frames: %zu Python, %zu Numba\n", frames, numba_frames);
    buffer_printf(out, "JIT objects: %zu on the stacks; the debugger has found %zu\n",
                  capture->jit.opened.count, session->offered.count);
    if (session->dropped.count)
        buffer_printf(out, "Not loaded, to save time: %zu JIT objects that are on no stack\n",
                      session->dropped.count);
    if (session->uses_overlay)
        buffer_puts(
            out, "Unwinding: by generated rules, as this debugger calls no JIT reader on a core\n");
    vector_each (warning, &capture->target->warnings) {
        buffer_puts(out, "Warning: ");
        text_append_escaped(out, *warning);
        buffer_putc(out, '\n');
    }
}

void query_handle_status(struct session *session, struct request *request)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "%s, view %s\n", PACKAGE_STRING, view_names[session->record.view]);
    if (request->thread && session->capture) {
        describe_snapshot(session, &text);
    } else {
        buffer_puts(&text, "Target: ");
        text_append_escaped(&text, request->thread && session->failure ? session->failure
                                                                       : "no process or core file");
        buffer_putc(&text, '\n');
    }
    request_echo(request, text.data);
}

void query_handle_why(struct session *session, struct request *request)
{
    if (!request->thread || !session->capture) {
        request_echo(request, "No process or core file could be read: see `pyframes status`.\n");
        return;
    }
    if (!session->core_key)
        debugger_note_signal(session->capture->target, request->inferior,
                             request_section(request, "signals"));
    struct findings findings;
    AUTO_BUFFER struct buffer text = {0};
    gather_evidence(session->capture);
    findings_make(&request->arena, session->capture->snapshot, &findings);
    report_findings(session->capture->snapshot, &findings, false, &text);
    request_echo(request, text.data);
}

static void describe_thread(const struct stack *stack, const char *number, struct buffer *out)
{
    static const char *const gil_states[] = {
        [GIL_UNKNOWN] = "", [GIL_HOLDS] = "holds", [GIL_WAITS] = "waits"};
    AUTO_BUFFER struct buffer name = {0};
    AUTO_BUFFER struct buffer place = {0};
    text_append_escaped(&name, stack->name ? stack->name : "-");
    vector_each (frame, &stack->frames)
        if (frame->python && !place.size)
            phrases_place(frame, &place);
    buffer_printf(out, "%-6s %-8d %-5s %-24s ", number, stack->tid, gil_states[stack->gil],
                  name.data);
    text_append_escaped(out, place.size ? place.data : "-");
    buffer_putc(out, '\n');
}

void query_handle_threads(struct session *session, struct request *request)
{
    if (!request->thread || !session->capture) {
        request_echo(request, "No process or core file could be read: see `pyframes status`.\n");
        return;
    }
    // Each line is a thread's number in the debugger, and its sp.
    struct address_map numbers = {0};
    char *rest = request_section(request, "numbers");
    for (char *line; (line = strsep(&rest, "\n"));) {
        long number = strtol(line, &line, 10);
        address_map_put(
            &request->arena, &numbers, strtoull(line, NULL, 16),
            arena_printf(&request->arena, "%c %ld", number == request->thread ? '*' : ' ', number));
    }
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "%-6s %-8s %-5s %-24s %s\n", "  Id", "LWP", "GIL", "Name", "Python frame");
    vector_each (thread, &session->capture->threads) {
        uint64_t sp = thread->os.registers.value[REGISTER_SP];
        const char *number = sp ? address_map_get(&numbers, sp) : NULL;
        describe_thread(&thread->stack, number ? number : "  ?", &text);
    }
    request_echo(request, text.data);
}
