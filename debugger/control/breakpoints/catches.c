#include "debugger/control/breakpoints/catches.h"

#include <string.h>

#include "debugger/control/breakpoints/arrival.h"
#include "debugger/control/breakpoints/notices.h"
#include "debugger/control/breakpoints/own_code.h"
#include "unwinder/cpython/object.h"
#include "unwinder/cpython/repr/repr.h"
#include "unwinder/cpython/with_blocks.h"

enum { MAX_PARKED = 64 };
enum ending { ENDS_NOTHING, ENDS_TASK, ENDS_THREAD, ENDS_PROGRAM };

/** Where a thread was parked. Its way back leads to the same internal breakpoint. */
static struct answered {
    uint64_t sp; // 0 for a free entry
    int tid;
    enum question question;
} answered[MAX_PARKED];

static struct answered *find_answered(uint64_t sp, int tid)
{
    for (struct answered *entry = answered; entry < answered + MAX_PARKED; entry++)
        if (entry->sp == sp && (!sp || entry->tid == tid))
            return entry;
    return NULL;
}

uint64_t catches_place(struct control *control, enum question question)
{
    struct inferior *inferior = &control->inferior;
    const struct step *step = &control->step;
    uint64_t excepthook =
        inferior_runs_python(inferior) ? inferior_builtin(inferior, "sys", "excepthook") : 0;
    // Classes are tested often, which would slow down every step.
    bool is_wanted = step->kind && (question != QUESTION_MATCH || step->is_in_task || !excepthook);
    vector_each (site, &control->sites.list)
        is_wanted |= (*site)->exception && (*site)->numbers.count && !(*site)->obstacle &&
                     (question == QUESTION_RAISE || strcmp((*site)->exception, SITE_UNCAUGHT) == 0);
    is_wanted = is_wanted && inferior_runs_python(inferior);
    for (struct answered *entry = answered; entry < answered + MAX_PARKED; entry++)
        if (!is_wanted && entry->question == question)
            entry->sp = 0;
    if (!is_wanted)
        return 0;
    if (question == QUESTION_EXCEPTHOOK)
        return inferior_builtin(inferior, "sys", "__excepthook__");
    return inferior_symbol(inferior, question == QUESTION_RAISE ? "PyTraceBack_Here"
                                                                : "PyErr_ExceptionMatches");
}

/** What an exception ends that has come to the innermost of these frames. */
static enum ending ending_at(struct cpython *py, const struct python_stack *stack)
{
    const struct python_frame *top = stack->frames.items;
    if (frames_is_in(top, "threading.py", "_bootstrap_inner"))
        return ENDS_THREAD;
    // This does not wait for sys.excepthook, as the program may have its own.
    return stack->frames.count == 1 && threads_is_main_frame(py, top) &&
                   !with_blocks_count_handlers(py, top)
               ? ENDS_PROGRAM
               : ENDS_NOTHING;
}

static bool is_standard(const struct control *control, const struct python_frame *frame)
{
    return own_code_kind(control, frame->code) == CODE_STANDARD;
}

/** Cython adds frames of its own to a traceback, which have not run. */
static bool is_made_up(const struct python_frame *frame)
{
    const char *suffix = strrchr(frame->code->file, '.');
    return suffix && text_matches_any(suffix, ".pyx .pxi .pxd");
}

/** As repr() would give it. */
static const char *describe(struct cpython *py, const struct raised *raised)
{
    AUTO_BUFFER struct buffer value = {0};
    if (object_or_null(py, raised->value))
        repr_append(py, raised->value, &repr_argument, &value);
    if (object_is(py, raised->value, OBJECT_EXCEPTION))
        return arena_strdup(py->arena, buffer_text(&value));
    if (object_is(py, raised->value, OBJECT_TUPLE) && text_ends_with(buffer_text(&value), ",)")) {
        buffer_truncate(&value, value.size - strlen(",)"));
        buffer_putc(&value, ')');
    }
    return arena_printf(py->arena, object_is(py, raised->value, OBJECT_TUPLE) ? "%s%s" : "%s(%s)",
                        exceptions_class_name(py, raised->type), buffer_text(&value));
}

static void stop_at(struct control *control, struct arrival arrival, const struct python_frame *top,
                    enum ending ending)
{
    static const char *const endings[] = {"is raised", "ends a task", "ends a thread",
                                          "ends the program"};
    struct inferior *inferior = &control->inferior;
    struct cpython *py = &inferior->py;
    if (exceptions_is_a(py, arrival.raised, "SystemExit CancelledError") ||
        (ending == ENDS_PROGRAM && control->ended_mark == control->mailbox.mark))
        ending = ENDS_NOTHING;
    if (ending == ENDS_PROGRAM)
        control->ended_mark = control->mailbox.mark;
    const struct step *step = &control->step;
    arrival.is_uncaught = ending;
    arrival.ends_step = ending && step->kind && step->tid == inferior->thread.tid &&
                        (ending != ENDS_TASK || step->has_raised);
    if (!arrival.is_uncaught && !arrival.is_first_raise)
        return;
    struct python_stack left = exceptions_frames(py, arrival.traceback);
    if (top && left.frames.count && is_made_up(left.frames.items) && !ending)
        left.frames.count = 0;
    arrival.traceback = left.frames.count ? arrival.traceback : 0;
    top = left.frames.count ? left.frames.items : top;
    arrival.code = top ? known_code_at(&control->sites.codes, py, top->code->address) : NULL;
    if (!arrival.code)
        return;
    arrival.frame = top->address;
    arrival.unit = (int)(top->offset / 2);
    AUTO_FREE char *news = notices_format("%s %s.", describe(py, arrival.raised), endings[ending]);
    arrival.news = news;
    arrival_handle(control, arrival);
}

static void tell_step(struct control *control, const struct python_stack *stack,
                      const struct raised *raised)
{
    struct step *step = &control->step;
    const struct python_frame *top = stack->frames.items;
    bool is_own = top->address == step->frame;
    // A frame that is being finished may yet handle it.
    bool is_news = step->least_line == STEP_NO_LINE ? stack->frames.count < step->depth : is_own;
    step->has_raised |= is_own;
    if (!is_news)
        return;
    notices_say(control, NULL, "line %d of %s raised %s.", top->line, top->code->name,
                describe(&control->inferior.py, raised));
    step->ends_within_line = false;
    if (step->kind == STEP_OUT)
        step->least_line = 0;
}

static void on_raise(struct control *control, const struct python_stack *stack,
                     const struct raised *raised)
{
    struct inferior *inferior = &control->inferior;
    struct cpython *py = &inferior->py;
    const struct python_frame *top = stack->frames.items;
    uint64_t given = inferior_argument(inferior, 0);
    // Cython makes up frames for its own part of a traceback.
    if (!stack->frames.count || strcmp(top->code->file, MONITOR_FILE) == 0 ||
        top->address != (cpython_since(py, 3, 11)
                             ? cpython_field(py, given, py->at.frame_object_frame)
                             : given))
        return;
    if (control->step.kind && control->step.tid == inferior->thread.tid)
        tell_step(control, stack, raised);
    // It counts as raised in the first frame of the user's that it comes to.
    struct arrival arrival = {.raised = raised, .is_first_raise = !is_standard(control, top)};
    const struct known_code *code =
        arrival.is_first_raise ? known_code_at(&control->sites.codes, py, top->code->address)
                               : NULL;
    if (!code ||
        bytecode_present_kind(py, code->bytecode, (int)(top->offset / 2)) != OPCODE_RAISE) {
        struct python_stack left = exceptions_frames(py, arrival.traceback = raised->traceback);
        vector_each (frame, &left.frames)
            arrival.is_first_raise &= is_standard(control, frame) || is_made_up(frame);
    }
    stop_at(control, arrival, top, ending_at(py, stack));
}

/**
 * Once a task's coroutine has raised, asyncio asks whether that was a cancellation. Once the main
 * module has, the interpreter asks whether that was an exit, whatever sys.excepthook is.
 */
static enum ending ending_by_match(struct inferior *inferior)
{
    struct cpython *py = &inferior->py;
    const struct object_type *wanted = object_type_at(py, inferior_argument(inferior, 0));
    if (!wanted || !text_matches_any(wanted->name, "CancelledError SystemExit"))
        return ENDS_NOTHING;
    const struct module *caller =
        modules_at(&inferior->program->modules,
                   target_pointer(inferior->target, inferior->thread.registers.value[REGISTER_SP]));
    if (!caller || (caller != py->module && !text_starts_with(module_name(caller), "_asyncio.")))
        return ENDS_NOTHING;
    if (strcmp(wanted->name, "CancelledError") == 0)
        return ENDS_TASK;
    if (!inferior_state(inferior) || inferior_frames(inferior).frames.count)
        return ENDS_NOTHING;
    struct python_stack left =
        exceptions_frames(py, exceptions_raised(py, inferior_state(inferior)->address).traceback);
    return left.frames.count && threads_is_main_frame(py, vector_end(&left.frames) - 1)
               ? ENDS_PROGRAM
               : ENDS_NOTHING;
}

static void answer(struct control *control, enum question question)
{
    struct inferior *inferior = &control->inferior;
    struct cpython *py = &inferior->py;
    enum ending ending = question == QUESTION_MATCH ? ending_by_match(inferior) : ENDS_PROGRAM;
    if (!ending || !inferior_state(inferior))
        return;
    struct raised raised = exceptions_raised(py, inferior_state(inferior)->address);
    struct python_stack stack = inferior_frames(inferior);
    if (question == QUESTION_RAISE) {
        on_raise(control, &stack, &raised);
        return;
    }
    if (question == QUESTION_EXCEPTHOOK) {
        // A program may call it for an exception that it has handled.
        if (inferior->thread.tid != inferior->target->pid || inferior_argument(inferior, 2) != 3 ||
            (stack.frames.count && threads_is_main_frame(py, vector_end(&stack.frames) - 1)))
            return;
        raised = exceptions_from_object(
            py, target_pointer(py->target, inferior_argument(inferior, 1) + 8));
    }
    stop_at(control, (struct arrival){.raised = &raised, .traceback = raised.traceback}, NULL,
            ending);
}

void catches_answer(struct control *control, enum question question)
{
    uint64_t sp = control->inferior.thread.registers.value[REGISTER_SP];
    int tid = control->inferior.thread.tid;
    struct answered *entry = find_answered(sp, tid);
    if (entry) {
        entry->sp = 0;
        return;
    }
    answer(control, question);
    if (control->mailbox.has_moved && (entry = find_answered(0, 0)))
        *entry = (struct answered){sp, tid, question};
}

void catches_forget(void)
{
    memset(answered, 0, sizeof(answered));
}
