#include "debugger/control/stepping.h"

#include "debugger/control/breakpoints/cython_stops.h"
#include "debugger/control/breakpoints/landing.h"
#include "debugger/control/breakpoints/mailbox.h"
#include "debugger/control/breakpoints/notices.h"
#include "debugger/control/breakpoints/own_code.h"
#include "debugger/control/breakpoints/returned.h"
#include "debugger/control/native_entries.h"
#include "debugger/control/watch/watcher.h"
#include "debugger/gdb/channel.h"
#include "debugger/values/frame_symbols.h"
#include "unwinder/image/stack.h"

/** What gdbinit/control.gdb runs. */
enum command { COMMAND_NONE, COMMAND_NEXT, COMMAND_FINISH, COMMAND_CONTINUE };

/** An older one leaves MI's variable objects with the symbols of a file that it has unloaded. */
enum { FIRST_GDB_WITH_SAFE_VARIABLE_OBJECTS = 13 };

/** How it announces a stop. */
enum heading { HEADING_WHOLE, HEADING_NO_ADDRESS, HEADING_NONE };

static bool is_at_line(struct control *control, struct parked *ret)
{
    const struct registers *registers = &control->inferior.thread.registers;
    return parking_find(control->parking, control->inferior.target, registers, ret) && ret->frame &&
           ret->is_at_rest;
}

bool stepping_is_at_line(struct control *control)
{
    struct parked parked;
    return control->inferior.program && is_at_line(control, &parked);
}

static uint64_t innermost_cfa(struct inferior *inferior)
{
    struct native_frame frame = {0};
    struct registers caller;
    stack_find_caller(&inferior->program->modules, &inferior->thread.registers, true, &frame,
                      &caller);
    return frame.cfa;
}

static bool selects_innermost(const struct control *control, const struct request *request)
{
    return !request->noted_python_pc &&
           request->noted.sp == control->inferior.thread.registers.value[REGISTER_SP];
}

/** The selected Python frame's address, or 0 if a native one is selected. */
static uint64_t selected_frame(struct control *control, const struct request *request)
{
    const struct session *session = control->session;
    struct parked parked;
    if (!request->noted_python_pc)
        return selects_innermost(control, request) && is_at_line(control, &parked) ? parked.frame
                                                                                   : 0;
    struct virtual_place place =
        virtual_frames_place_of(&session->frames, request->noted_python_pc);
    for (size_t i = 0; session->capture && i < session->capture->threads.count; i++)
        vector_each (frame, &session->capture->threads.items[i].stack.frames)
            if (session->capture->threads.items[i].os.tid == place.tid &&
                frame_has_virtual(frame) && !place.depth--)
                return frame->python ? frame->python->address : 0;
    return 0;
}

/** The thread's frames from its line outwards, without those of the monitor. */
static struct python_stack frames_from_line(struct control *control)
{
    struct python_stack stack = inferior_frames(&control->inferior);
    struct parked parked;
    for (size_t i = 0; i < stack.frames.count && is_at_line(control, &parked); i++) {
        if (stack.frames.items[i].address == parked.frame) {
            stack.frames.items += i;
            stack.frames.count -= i;
            // The frame may not have recorded its line yet.
            stack.frames.items->line =
                code_line(&control->inferior.py, stack.frames.items->code, parked.offset);
            break;
        }
    }
    return stack;
}

/** How many Python frames are further in than the selected native one. */
static size_t count_callees(const struct control *control, const struct request *request)
{
    const struct capture *capture = control->session->capture;
    size_t count = 0;
    for (size_t i = 0;
         capture && !selects_innermost(control, request) && i < capture->threads.count; i++) {
        const struct thread *thread = &capture->threads.items[i];
        vector_each (frame, &thread->stack.frames) {
            if (thread->os.tid != control->inferior.thread.tid ||
                (frame->native && frame->native->registers.value[REGISTER_SP] >= request->noted.sp))
                break;
            count += frame->kind == FRAME_PYTHON;
        }
    }
    return count;
}

/** The number of frames from the selected Python frame outwards; 0 if a native one is selected. */
static size_t selected_depth(struct control *control, const struct request *request,
                             const struct python_stack *stack)
{
    uint64_t selected = selected_frame(control, request);
    for (size_t i = 0; selected && i < stack->frames.count; i++)
        if (stack->frames.items[i].address == selected)
            return stack->frames.count - i;
    return 0;
}

bool stepping_takes_over(struct control *control, struct request *request, enum step_kind kind)
{
    struct inferior *inferior = &control->inferior;
    struct parked parked;
    if (!control->mailbox_address || !inferior->program)
        return false;
    if (is_at_line(control, &parked))
        return kind != STEP_OUT || selected_frame(control, request);
    return kind == STEP_OUT && control->entered_tid == inferior->thread.tid &&
           selects_innermost(control, request) && innermost_cfa(inferior) == control->entered_cfa;
}

/** The user's native code that has called the step's frame, with no Python of the user's between.
 */
static struct place find_native_caller(struct control *control, struct request *request)
{
    const struct capture *capture = control->session->capture;
    for (size_t i = 0; capture && i < capture->threads.count; i++) {
        bool is_outside = false;
        vector_each (frame, &capture->threads.items[i].stack.frames) {
            if (is_outside && frame->python && own_code_ends_step(control, frame->python->code))
                break;
            if (is_outside && frame->native &&
                native_entries_include(control, request, frame->native->instruction))
                return (struct place){frame->native->registers.value[REGISTER_PC],
                                      frame->native->registers.value[REGISTER_SP]};
            is_outside |= frame->python && frame->python->address == control->step.frame;
        }
    }
    return (struct place){0};
}

/** A step from a line of some kind of code stays in that kind. Others go back to the user's. */
static struct error *choose_frame(struct control *control, struct request *request,
                                  const struct step_request *wanted,
                                  const struct python_stack *stack)
{
    struct step *step = &control->step;
    struct parked parked;
    const struct python_frame *end = vector_end(&stack->frames), *frame = stack->frames.items;
    size_t left = wanted->kind == STEP_OUT ? selected_depth(control, request, stack) : 0;
    if (left)
        frame = end - left;
    else if (wanted->kind == STEP_OUT)
        frame += count_callees(control, request);
    step->passes = ~0U;
    const struct python_frame *own = frame;
    while (own < end && !own_code_ends_step(control, own->code))
        own++;
    if (own < end && !left && !(is_at_line(control, &parked) && parked.frame == frame->address))
        frame = own;
    if (frame >= end)
        return error_create("the selected frame has no Python caller to finish in");
    step->passes = ~own_code_kind(control, frame->code);
    step->depth = end - frame;
    step->first_frame = step->frame = frame->address;
    step->first_code = frame->code->address;
    step->first_least_line = step->least_line = left               ? STEP_NO_LINE
                                                : wanted->is_until ? frame->line + 1
                                                                   : 0;
    step->ends_within_line = wanted->kind == STEP_OUT && !left;
    step->native_caller = left ? find_native_caller(control, request) : (struct place){0};
    if (left == 1 && !step->native_caller.pc && !wanted->has_location)
        return error_create("the selected frame has no caller to finish in");
    if (step->ends_within_line)
        returned_await_call(control, frame);
    step->has_raised = step->is_in_task = false;
    for (; frame < end; frame++)
        step->is_in_task |= frame->code->flags & CODE_IS_COROUTINE;
    return NULL;
}

/** A thread that is not parked is left alone: it may be at a breakpoint or in a system call. */
static enum command choose_landing(struct control *control, bool is_plain)
{
    struct inferior *inferior = &control->inferior;
    struct step *step = &control->step;
    struct parked parked;
    step->landing = control->parking->landings[0];
    step->has_own_landing =
        is_at_line(control, &parked) ||
        (is_plain && parking_park(control->parking, inferior->target, &inferior->thread,
                                  (struct parked){0}, &step->landing, 1));
    if (!step->has_own_landing)
        return COMMAND_CONTINUE;
    landing_identify(control);
    landing_prepare(control, inferior->thread.registers.value[REGISTER_PC], step->kind == STEP_OUT);
    return step->kind == STEP_OUT ? COMMAND_FINISH : COMMAND_NEXT;
}

struct error *stepping_begin(struct control *control, struct request *request,
                             const struct step_request *wanted)
{
    struct inferior *inferior = &control->inferior;
    enum step_kind kind = wanted->kind;
    bool is_plain = wanted->is_plain;
    const char *obstacle = mailbox_obstacle(control);
    if (!obstacle && !inferior_runs_python(inferior))
        obstacle = inferior->program ? "no Python is running; try `break FILE.py:LINE`"
                                     : "the program is not being run";
    if (obstacle || (obstacle = watcher_of(control)->obstacle(control)))
        return error_create("cannot step by Python lines: %s", obstacle);
    struct python_stack stack = frames_from_line(control);
    if (!stack.frames.count)
        return error_create("cannot step by Python lines: this thread has no Python frame");
    // The thread may exit during the step, after which an old debugger gives no prompt.
    if (control->ended_tid == inferior->thread.tid)
        return error_create("this thread has no line of yours left to step to; use `continue`");
    struct step *step = &control->step;
    step->serial++;
    own_code_read_skips(request);
    struct error *error = choose_frame(control, request, wanted, &stack);
    if (error)
        return error;
    step->kind = kind;
    step->tid = inferior->thread.tid;
    step->ident = inferior_state(inferior)->ident;
    step->state = inferior_state(inferior)->address;
    struct parked parked;
    if (is_at_line(control, &parked) && parked.frame == PARKED_IN_CYTHON &&
        (kind != STEP_OUT || !selected_depth(control, request, &stack)))
        cython_stops_begin_step(control, &parked, wanted->is_until);
    error = watcher_of(control)->begin_step(control, &stack);
    if (error) {
        step->kind = STEP_NONE;
        return error;
    }
    if (kind == STEP_INTO)
        native_entries_update(control, request);
    control->entered_tid = 0;
    int command = choose_landing(control, is_plain);
    if (!is_plain)
        request_set(request, "command", command);
    // The debugger may yet refuse its command, and the thread is then still there.
    request_set(request, "parked", is_plain && step->has_own_landing);
    // With frame 0 selected, and unwound anew by what the module has now been told.
    buffer_puts(&request->reply, "_pyframes-drop-registers\n");
    request_set(request, "python_pc", 0);
    request_set(request, "sp", 0);
    return NULL;
}

static bool stays_in_frame(struct control *control, const struct parked *parked)
{
    const struct step *step = &control->step;
    bool was_in_cython = control->cython.serial == step->serial;
    if (parked->frame == PARKED_IN_CYTHON || was_in_cython)
        return parked->frame == PARKED_IN_CYTHON && was_in_cython && control->cython.is_same_frame;
    const struct code *code = frames_code_of(&control->inferior.py, parked->frame);
    return !parked->traceback && parked->frame == step->first_frame && code &&
           code->address == step->first_code;
}

/** Whether unloading a file would. Any gdb crashes on the children of a floating one. */
static bool spares_variable_objects(const struct control *control, const struct request *request)
{
    return !request->is_eager ||
           (request->debugger_version >= FIRST_GDB_WITH_SAFE_VARIABLE_OBJECTS &&
            !channel_has_floating_object() && !control->session->record.has_new_ui);
}

bool stepping_end(struct control *control, struct request *request)
{
    struct inferior *inferior = &control->inferior;
    struct parked parked;
    bool was_entering =
        control->step.kind == STEP_INTO || (control->step.kind && control->step.native_caller.pc);
    bool was_stepping = control->step.kind == STEP_OVER || control->step.kind == STEP_INTO;
    control->step.kind = STEP_NONE;
    control->must_land = false;
    if (!inferior->program ||
        !parking_find(control->parking, inferior->target, &inferior->thread.registers, &parked))
        return false;
    bool has_landed =
        parked.frame &&
        parking_is_landing(control->parking, inferior->thread.registers.value[REGISTER_PC]);
    request_set(request, "landed", has_landed);
    // A `finish` still has our symbols in hand, and a display would be lost with any file.
    control->session->may_unload_frames = has_landed && was_stepping && !control->has_commands &&
                                          !control->keeps_children && !control->has_displays &&
                                          spares_variable_objects(control, request);
    bool is_same_frame = has_landed && was_stepping && stays_in_frame(control, &parked) &&
                         strstr(request_section(request, "settings"), "\"auto\"");
    if (!request->is_eager)
        request_set(request, "stop_heading",
                    !parked.frame   ? HEADING_WHOLE
                    : is_same_frame ? HEADING_NONE
                                    : HEADING_NO_ADDRESS);
    if (control->news)
        request_echo(request, control->news);
    free(control->news);
    control->news = NULL;
    if (parked.frame && parked.is_at_rest)
        return true;
    buffer_puts(&request->reply, "_pyframes-drop-registers\n");
    if (parked.frame) {
        control->entered_tid = 0;
        return parking_park(control->parking, inferior->target, &inferior->thread, parked,
                            control->parking->landings, 1);
    }
    parking_unpark(control->parking, inferior->target, &inferior->thread);
    control->entered_tid = was_entering ? inferior->thread.tid : 0;
    control->entered_cfa = innermost_cfa(inferior);
    return true;
}
