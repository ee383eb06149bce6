/** The commands that print something: `pyframes view`, `status` and `why`, and py-*. */
#include <inttypes.h>
#include <string.h>

#include "debugger/described_target.h"
#include "debugger/py_commands.h"
#include "debugger/session.h"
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

static struct place next_place(char **text)
{
    struct place place = {.pc = strtoull(*text, text, 16)};
    place.sp = strtoull(*text, text, 16);
    return place;
}

struct frame_choice {
    struct session *session;
    struct request *request;
    const struct thread *thread;
    size_t first_python;       // the number of the thread's first Python frame, among all
    const struct frame *frame; // the selected one, or the next outwards that the snapshot has
};

static bool is_at(const struct registers *registers, struct place place)
{
    return registers->value[REGISTER_PC] == place.pc && registers->value[REGISTER_SP] == place.sp;
}

static uint64_t virtual_pc_of(const struct frame_choice *selection, const struct frame *frame)
{
    return virtual_frames_pc(&selection->session->frames,
                             selection->first_python +
                                 (frame->python - selection->thread->python.frames.items));
}

static bool find_selection(struct frame_choice *selection)
{
    struct place top = next_place(&(char *){request_section(selection->request, "top")});
    struct place selected = next_place(&(char *){request_section(selection->request, "selected")});
    vector_each (thread, &selection->session->capture->threads) {
        if (is_at(&thread->os.registers, top)) {
            selection->thread = thread;
            break;
        }
        selection->first_python += thread->python.frames.count;
    }
    if (!selection->thread)
        return false;
    const struct frame *above = NULL; // for a frame that only the debugger has, such as a tail call
    vector_each (frame, &selection->thread->stack.frames) {
        if (frame->native ? is_at(&frame->native->registers, selected)
                          : virtual_pc_of(selection, frame) == selected.pc) {
            selection->frame = frame;
            return true;
        }
        if (!above && frame->native && frame->native->registers.value[REGISTER_SP] >= selected.sp)
            above = frame;
    }
    selection->frame = above;
    return above;
}

/** The nearest Python frame from `frame` on, in the direction of `step`; or NULL. */
static const struct frame *python_frame_from(const struct thread *thread, const struct frame *frame,
                                             size_t skipped, int step)
{
    for (size_t i = frame - thread->stack.frames.items + skipped * step;
         i < thread->stack.frames.count; i += step)
        if (thread->stack.frames.items[i].python)
            return &thread->stack.frames.items[i];
    return NULL;
}

struct levels {
    char *rest; // the debugger's frames that have not been passed
    int next;
};

/** The debugger's number for a Python frame, or -1. Frames must be asked for outwards. */
static int level_of(const struct frame_choice *selection, struct levels *levels,
                    const struct frame *frame)
{
    for (struct place place; (place = next_place(&levels->rest)).sp;)
        if (levels->next++, place.pc == virtual_pc_of(selection, frame))
            return levels->next - 1;
    return -1;
}

static void print_summaries(const struct frame_choice *selection, const struct frame *first,
                            struct buffer *out)
{
    struct levels levels = {.rest = request_section(selection->request, "levels")};
    for (const struct frame *frame = first; frame;
         frame = python_frame_from(selection->thread, frame, 1, 1))
        py_commands_summary(selection->session->capture, frame, level_of(selection, &levels, frame),
                            out);
}

static void move(const struct frame_choice *selection, const struct frame *current, int step,
                 struct buffer *out)
{
    const struct frame *frame =
        current ? python_frame_from(selection->thread, current, 1, step)
                : python_frame_from(selection->thread, selection->frame, 1, step);
    if (!frame) {
        buffer_printf(out, "Unable to find %s python frame\n", step > 0 ? "an older" : "a newer");
        return;
    }
    int level = level_of(
        selection, &(struct levels){.rest = request_section(selection->request, "levels")}, frame);
    if (level < 0) {
        buffer_puts(out, "That frame is not in the debugger's stack: try `pyframes view full`\n");
        return;
    }
    buffer_printf(&selection->request->reply, "select-frame level %#x\n", level);
    py_commands_summary(selection->session->capture, frame, level, out);
}

/** The Numba function that the selected frame is in or was called by; NULL if Python is nearer. */
static const struct frame *numba_frame_from(const struct frame_choice *selection)
{
    for (const struct frame *frame = selection->frame;
         frame < vector_end(&selection->thread->stack.frames) && !frame->python; frame++)
        if (frame->kind == FRAME_NUMBA && frame->role == ROLE_SHOWN)
            return frame;
    return NULL;
}

static bool answer(struct frame_choice *selection, struct buffer *out)
{
    struct capture *capture = selection->session->capture;
    const char *verb = selection->request->verb, *argument = selection->request->argument;
    const struct frame *frame = python_frame_from(selection->thread, selection->frame, 0, 1);
    const struct frame *numba = numba_frame_from(selection);
    if (numba && text_matches_any(verb, "py-up py-list py-locals py-print"))
        frame = numba;
    if (strcmp(verb, "py-down") == 0 && selection->thread->python.frames.count)
        move(selection, frame, -1, out);
    else if (strcmp(verb, "py-bt") == 0)
        return py_commands_traceback(capture, selection->thread, selection->frame, out);
    else if (!frame)
        return false;
    else if (strcmp(verb, "py-up") == 0)
        move(selection, frame, 1, out);
    else if (strcmp(verb, "py-bt-full") == 0)
        print_summaries(selection, frame, out);
    else if (strcmp(verb, "py-list") == 0)
        py_commands_list(capture, frame, argument, out);
    else if (strcmp(verb, "py-locals") == 0)
        py_commands_locals(capture, frame, out);
    else
        py_commands_print(capture, frame, argument, out);
    return true;
}

void query_handle_python(struct session *session, struct request *request)
{
    struct frame_choice selection = {.session = session, .request = request};
    AUTO_BUFFER struct buffer text = {0};
    bool answered = session->capture && find_selection(&selection) && answer(&selection, &text);
    request_echo(request, answered ? buffer_text(&text) : "Unable to locate python frame\n");
}
