/** The commands that print something: `pyframes view`, `status` and `why`. */
#include <string.h>

#include "debugger/commands/tasks.h"
#include "debugger/gdb/described_target.h"
#include "debugger/gdb/gpu_files.h"
#include "debugger/session/session.h"
#include "report/text.h"
#include "unwinder/faults/gather.h"
#include "unwinder/support/text.h"
#include "unwinder/waits/locks/lock_holders.h"
#include "unwinder/waits/waits.h"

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
    if (!request->thread || !tasks_sample(session)) {
        request_echo(request, "No process or core file could be read: see `pyframes status`.\n");
        return;
    }
    bool has_dump = gpu_files_read_dump(session->capture);
    // A GPU dump that was opened alone has no host, and so no signal.
    if (!session->core_key && !has_dump)
        debugger_note_signal(session->capture->target, request->inferior,
                             request_section(request, "signals"));
    struct findings findings;
    AUTO_BUFFER struct buffer text = {0};
    if (!has_dump && gpu_files_has_modules())
        buffer_puts(&text, "This is of the host alone. For the GPU, see `info program` and "
                           "`info cuda kernels`.\n");
    gather_evidence(session->capture);
    lock_holders_find_in_tasks(session->capture);
    waits_look_outside(session->capture);
    findings_make(&request->arena, session->capture->snapshot, &findings);
    struct sentences sentences;
    sentences_make(&request->arena, session->capture->snapshot, &findings, &sentences);
    report_findings(session->capture->snapshot, &sentences, false, &text);
    request_echo(request, text.data);
}
