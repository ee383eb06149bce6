#include "debugger/control/control.h"

#include <string.h>

#include "debugger/control/arming.h"
#include "debugger/control/breakpoints/arrival.h"
#include "debugger/control/breakpoints/callers.h"
#include "debugger/control/breakpoints/catches.h"
#include "debugger/control/breakpoints/cython_stops.h"
#include "debugger/control/breakpoints/dprintf.h"
#include "debugger/control/breakpoints/internal_breakpoints.h"
#include "debugger/control/breakpoints/mailbox.h"
#include "debugger/control/breakpoints/new_code.h"
#include "debugger/control/breakpoints/notices.h"
#include "debugger/control/breakpoints/quiet_reply.h"
#include "debugger/control/breakpoints/rows.h"
#include "debugger/control/orphan.h"
#include "debugger/control/processes.h"
#include "debugger/control/stepping.h"
#include "debugger/control/typed.h"
#include "debugger/control/typed_watch.h"
#include "debugger/control/watch/rebindings.h"
#include "debugger/control/watch/tracer.h"
#include "debugger/control/watch/watcher.h"
#include "debugger/gdb/channel.h"
#include "debugger/gdb/debuggee.h"
#include "debugger/session/added_slots.h"
#include "unwinder/support/text.h"
#include "unwinder/target/proc/procfs.h"

static void report(struct control *control, struct request *request, struct error *error)
{
    if (error)
        notices_say(control, request, "%s.", error->message);
    error_destroy(error);
}

static void unpark(struct control *control, struct request *request)
{
    struct inferior *inferior = &control->inferior;
    struct parked parked;
    uint64_t sp = inferior->thread.registers.value[REGISTER_SP];
    // A thread with a breakpoint still ahead of it runs on to that breakpoint.
    if (inferior->program &&
        parking_find(control->parking, inferior->target, &inferior->thread.registers, &parked) &&
        parked.is_at_rest && parking_unpark(control->parking, inferior->target, &inferior->thread))
        request_note_move(request, sp);
}

/** Making them anew takes a sixth of a step, so they stay if a hook can keep them off the lists. */
static bool lists_have_hooks(const struct control *control, const struct request *request)
{
    const struct session_record *record = &control->session->record;
    return !request->is_eager || (record->prints_mi && !record->has_new_ui);
}

/** Such a thread needs the internal breakpoints. */
static bool has_running_thread(const struct control *control)
{
    if (control->is_non_stop && control->inferior.program)
        procfs_each (task, "/proc/%d/task", control->inferior.target->pid)
            if (!strchr("tZX", procfs_state(task.number)))
                return true;
    return false;
}

static void on_new_breakpoint(struct control *control, struct request *request)
{
    arming_plan(control, request);
    typed_forget(control);
}

static void on_py_break(struct control *control, struct request *request)
{
    vector_each (site, &control->sites.list)
        if ((*site)->is_typed && (*site)->symbol)
            buffer_printf(&request->reply,
                          (*site)->is_watchpoint
                              ? "define _pyframes-add-watch\nbreak -qualified -function "
                                "'%s'\nend\n_pyframes-quietly-in-c _pyframes-add-watch\n"
                              : "break -qualified -function '%s'\n",
                          (*site)->symbol);
}

static void on_py_condition(struct control *control, struct request *request)
{
    const char *obstacle = mailbox_obstacle(control);
    report(control, request,
           obstacle ? error_create("py-condition cannot be used: %s", obstacle)
                    : callers_set(control, request, request_expression(request)));
}

static void on_monitor(struct control *control, struct request *request)
{
    if (control_may_monitor(control) && inferior_runs_python(&control->inferior) &&
        watcher_of(control) != &monitor_watcher)
        notices_say(
            control, request,
            "sys.monitoring needs Python 3.12 or later, and this is %s; watchpoints are used.",
            control->inferior.py.version_text);
    arming_plan(control, request);
}

static void on_resume(struct control *control, struct request *request)
{
    unpark(control, request);
    control->ended_tid = 0;
    // After a stop of our own, the step goes on, though the debugger has forgotten it.
    if (!control->is_going_on) {
        control->step.kind = STEP_NONE;
        tracer_forget();
    }
    control->step.has_own_landing = false;
    if (request->is_eager)
        request_set(request, "may_land", false);
    if (strcmp(request->argument, "resume") == 0)
        control->entered_tid = 0;
    arming_arm(control, request);
}

/** The debugger's own command is sent to the landing, or else made to fail with the reason. */
static void aim_at_goal(struct control *control, struct request *request, struct error *error)
{
    const struct typed_command *command = typed_destination(request->argument);
    const struct site *goal = control->step.goal;
    const char *problem =
        error            ? error->message
        : goal->obstacle ? arena_printf(&request->arena, "line %d %s", goal->line, goal->obstacle)
        : goal->has_file && !goal->bindings.count && !goal->starts.list.count
            ? arena_printf(&request->arena, "line %d has no code that is yet to run", goal->line)
            : NULL;
    if (problem)
        control->step.kind = STEP_NONE;
    typed_commands_replace(
        command, command->arguments, "",
        problem ? arena_printf(&request->arena, "*%s",
                               typed_commands_error(&request->arena, command, problem))
                : arena_printf(&request->arena, "*%#" PRIx64, control->step.landing));
    error_destroy(error);
}

static bool has_location(const struct request *request)
{
    return text_matches_any(request->argument, "until advance") &&
           typed_destination(request->argument);
}

static void on_step(struct control *control, struct request *request)
{
    const char *command = request->argument;
    struct step_request wanted = {.is_plain = !text_starts_with(command, "py-"),
                                  .has_location = has_location(request)};
    wanted.is_until = !wanted.has_location && strcmp(command, "until") == 0;
    wanted.kind = text_ends_with(command, "next") || wanted.is_until ? STEP_OVER
                  : text_ends_with(command, "step")                  ? STEP_INTO
                                                                     : STEP_OUT;
    control->step.kind = STEP_NONE;
    control->step.takes_any_frame = strcmp(command, "advance") == 0;
    if (wanted.is_plain && !stepping_takes_over(control, request, wanted.kind)) {
        on_resume(control, request);
        return;
    }
    arming_choose_watcher(control, request);
    struct error *error = stepping_begin(control, request, &wanted);
    if (control->step.kind)
        arming_arm(control, request);
    if (control->step.goal) {
        aim_at_goal(control, request, error);
    } else {
        // A hook can stop its command only by failing.
        if (error && wanted.is_plain)
            request_set(request, "refused_step", true);
        report(control, request, error);
    }
    if (!control->step.kind)
        request_set(request, "parked", stepping_is_at_line(control));
    else if (request->is_eager)
        request_set(request, "may_land",
                    lists_have_hooks(control, request) && !control->is_non_stop &&
                        control->step.has_own_landing && !control->has_commands &&
                        !control->keeps_children);
}

/** The debugger would also answer for each of our other files that has lines of that name. */
static void on_line(struct control *control, struct request *request)
{
    const struct typed_command *command = typed_destination(request->argument);
    vector_each (site, &control->sites.list)
        if (command && (*site)->is_typed && (*site)->address)
            typed_commands_replace(command, command->arguments, "",
                                   arena_printf(&request->arena, "*%#" PRIx64, (*site)->address));
    typed_forget(control);
}

static void on_tidy(struct control *control, struct request *request)
{
    if (!has_running_thread(control))
        internal_breakpoints_delete(control, request, ~0U);
}

/** Returns whether the thread is parked. */
static bool end_run(struct control *control, struct request *request)
{
    orphan_clear_traps(control, request);
    processes_note_stop(request);
    orphan_watch(control->inferior.program ? control->inferior.target->pid : 0);
    return stepping_end(control, request);
}

static void on_stop(struct control *control, struct request *request)
{
    if (!control->has_commands)
        request_set(request, "serial", 0);
    if (!request->thread)
        arming_delete_ended_watchpoints(control, request);
    bool is_parked = end_run(control, request);
    request_set(request, "parked", is_parked);
    // A quiet reply cannot hold the commands that unload a file.
    if (!is_parked && request->thread && !control->has_commands)
        rows_leave_to_native(control, request);
    bool keeps =
        request->thread && (lists_have_hooks(control, request) || has_running_thread(control));
    internal_breakpoints_delete(control, request,
                                keeps ? 1 << INTERNAL_NATIVE | 1 << INTERNAL_LANDING : ~0U);
}

static void on_leave(struct control *control, struct request *request)
{
    orphan_watch(0);
    unpark(control, request);
    arming_leave(control, request, strcmp(request->argument, "run") == 0);
}

static const struct occasion {
    const char *names;
    void (*handle)(struct control *control, struct request *request);
    bool needs_rows;
} occasions[] = {
    {"typed", NULL, true},
    {"line", on_line, true},
    {"break", on_new_breakpoint, true},
    {"py-break py-watch", on_py_break, true},
    {"py-condition", on_py_condition, false},
    {"monitor-*", on_monitor, true},
    {"resume", on_resume, true},
    {"next step finish until advance py-next py-step py-finish", on_step, true},
    {"stop", on_stop, false},
    {"tidy", on_tidy, false},
    {"run leave", on_leave, false},
};

static void take_arguments(struct control *control, struct request *request)
{
    struct site *site = NULL;
    struct session_record *record = &control->session->record;
    if (text_matches_any(request->argument, "monitor-on monitor-off")) {
        record->may_monitor = text_ends_with(request->argument, "-on");
        record->forbids_monitor = !record->may_monitor;
        control->has_chosen_monitor = control->awaits_monitor = control->may_choose_monitor = false;
    } else if (text_matches_any(request->argument, "just-my-code-on just-my-code-off")) {
        record->steps_everywhere = text_ends_with(request->argument, "-off");
    } else if (!text_starts_with(request->argument, "py-") && strchr(request->argument, '-')) {
        request_echo(request, "Usage: pyframes set monitor|just-my-code on|off\n");
    }
    bool has_goal = has_location(request);
    if (control->step.goal)
        control->step.goal->is_goal = false;
    if ((control->step.goal = has_goal ? typed_destination_site(control, request) : NULL))
        control->step.goal->is_goal = true;
    if (strcmp(request->argument, "typed") == 0)
        typed_resolve(control, request);
    else if (strcmp(request->argument, "line") == 0)
        site = typed_destination_site(control, request);
    else if (strcmp(request->argument, "break") != 0 && !has_goal)
        typed_forget(control);
    if (strcmp(request->argument, "py-watch") == 0)
        site = typed_watch_site();
    if (site)
        site->is_typed = true;
    if (strcmp(request->argument, "py-break") != 0)
        return;
    struct error *error = sites_add_argument(&control->sites, request_expression(request), &site);
    if (!error)
        site->is_typed = true;
    report(control, request, error);
}

void control_handle(struct session *session, struct request *request)
{
    struct control *control = processes_select(session, request);
    if (!control) {
        notices_say(processes_current(session), request,
                    "Python breakpoints work in %d processes at a time, and not in this one.",
                    WIRE_MAX_MAILBOXES);
        return;
    }
    listing_parse(request, &control->listing);
    const char *settings = request_section(request, "settings");
    control->lacks_watchpoints = strstr(settings, "hardware is 0.");
    control->is_non_stop = strstr(settings, "non-stop mode is on.");
    control->keeps_inserted = strstr(settings, "breakpoint mode is on.");
    control->has_displays = request_lists_displays(request);
    control->has_watchpoints = internal_breakpoints_have_watchpoint(control);
    arming_read_locations(control, request);
    // The process is there, but it is running, or the focus is on a GPU.
    bool is_out_of_reach = !control->inferior.program && control->parking->pid &&
                           debuggee_is_traced(control->parking->pid) && request->thread;
    if (is_out_of_reach && text_matches_any(request->argument, "typed break py-*"))
        notices_say(control, request,
                    "Python breakpoints and steps need a stopped thread of the host; "
                    "a new one is armed when the process is next resumed.");
    if (is_out_of_reach)
        return;
    if (!request->thread && !control->index && !control->keeps_children &&
        strcmp(request->argument, "stop") == 0)
        notices_name_unbound(control, request);
    take_arguments(control, request);
    callers_adopt(control, request);
    if (control->parking->pid && !mailbox_is_here(control))
        catches_forget();
    // Nothing is written to a process unless the user has asked to stop in its Python code.
    mailbox_follow_process(control, request,
                           arming_is_needed(control) || text_starts_with(request->argument, "py-"));
    for (const struct occasion *occasion = occasions; occasion < occasions + COUNT_OF(occasions);
         occasion++) {
        if (!text_matches_any(request->argument, occasion->names))
            continue;
        if (occasion->needs_rows && !arming_update(control, request))
            request_set(request, "again", occasion->handle != NULL);
        else if (occasion->handle)
            occasion->handle(control, request);
    }
    added_slots_settle(session);
    processes_tell(request);
    if (session->record.is_adapter)
        request_set(request, "logpoint", QUESTION_LOGPOINT);
    if (text_matches_any(request->argument, "run leave"))
        buffer_puts(&request->reply, "_pyframes-set $pyframes_box $pyframes_words\n_pyframes-set "
                                     "$pyframes_replies $pyframes_words\n");
    struct parked parked;
    bool is_needed =
        arming_is_needed(control) || control->step.kind || control->entered_tid ||
        text_starts_with(request->argument, "py-") || strcmp(request->argument, "break") == 0 ||
        (control->inferior.program && parking_find(control->parking, control->inferior.target,
                                                   &control->inferior.thread.registers, &parked));
    // Once Python code has been stopped in, each stop is made safe to be killed at: see orphan.h.
    is_needed |= control->inferior.program && control->mailbox_address &&
                 !text_matches_any(request->argument, "run leave");
    if (is_needed || text_matches_any(request->argument, "resume run leave"))
        request_set(request, "control", is_needed);
    if (request->is_eager)
        channel_send(WIRE_FOLLOW_MI, true, NULL, 0);
}

bool control_handle_landing(struct session *session, const struct registers *frame,
                            struct request *request)
{
    struct control *control = processes_current(session);
    if (!control->step.kind || !parking_is_landing(control->parking, frame->value[REGISTER_PC]) ||
        !inferior_resume(&control->inferior, frame) || !stepping_is_at_line(control))
        return false;
    request_set(request, "parked", end_run(control, request));
    return true;
}

void control_handle_typed(struct session *session, const struct typed_commands *commands,
                          struct request *request)
{
    if (typed_note(processes_current(session), commands))
        buffer_puts(&request->reply, "_pyframes-wake-control\n_pyframes-typed typed\n");
}

static void answer(struct control *control, uint64_t question)
{
    const struct step *step = &control->step;
    const struct target_thread *thread = &control->inferior.thread;
    if (new_code_starts_child(&control->inferior, question))
        notices_tell_of_child(control);
    if (question == QUESTION_FORK)
        return;
    if (question >= QUESTION_FIRST_CALLER)
        control->answer =
            callers_match(control, question - QUESTION_FIRST_CALLER) ? ANSWER_STOP : ANSWER_NONE;
    else if (question == QUESTION_LOGPOINT)
        dprintf_answer_logpoint(control, arrival_parked_frame(control));
    else if (question >= QUESTION_STORE)
        rebindings_answer(control, (int)(question - QUESTION_STORE));
    else if (question == QUESTION_EXTENSION)
        control->answer = cython_stops_want_module(control) ? ANSWER_GO_ON : ANSWER_NONE;
    else if (question == QUESTION_CYTHON)
        cython_stops_answer(control, false);
    else if (question >= QUESTION_RAISE)
        catches_answer(control, question);
    else if (question < QUESTION_NATIVE)
        (question == QUESTION_MONITOR ? &monitor_watcher : watcher_of(control))
            ->answer(control, question);
    else if (step->kind && step->tid == thread->tid &&
             (question == QUESTION_NATIVE
                  ? step->kind == STEP_INTO && !cython_stops_answer(control, true)
                  : step->native_caller.sp == thread->registers.value[REGISTER_SP]))
        arrival_handle(control, (struct arrival){.ends_step = true});
}

void control_handle_question(const struct registers *frame)
{
    uint64_t question;
    struct control *control = processes_find_asker(frame, &question);
    if (!control || question < WIRE_FIRST_QUESTION)
        return;
    control->answer = ANSWER_NONE;
    control->mailbox.has_moved = 0;
    if (inferior_runs_python(&control->inferior))
        answer(control, question);
    control->mailbox.word = control->answer != ANSWER_NONE;
    control->mailbox.goes_on = control->answer == ANSWER_GO_ON;
    mailbox_write(control);
}

bool control_handle_watch(struct session *session, const struct typed_commands *commands,
                          struct request *request)
{
    return typed_watch_note(processes_current(session), commands, request);
}

void control_follow_inferior(struct session *session, int inferior)
{
    processes_follow(session, inferior);
}

void control_finish_reply(struct session *session, const struct request *request)
{
    struct control *control = processes_current(session);
    // A file is read much faster, and under MI no internal breakpoint has commands.
    if (request->quiet_serial && (control->has_commands || !request->is_eager))
        quiet_reply_write(control, request);
}
