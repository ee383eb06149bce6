#include "debugger/control/arming.h"

#include <string.h>
#include <unistd.h>

#include "debugger/control/breakpoints/callers.h"
#include "debugger/control/breakpoints/catches.h"
#include "debugger/control/breakpoints/cython_stops.h"
#include "debugger/control/breakpoints/if_conditions.h"
#include "debugger/control/breakpoints/internal_breakpoints.h"
#include "debugger/control/breakpoints/mailbox.h"
#include "debugger/control/breakpoints/notices.h"
#include "debugger/control/breakpoints/rows.h"
#include "debugger/control/watch/monitor_loader.h"
#include "debugger/control/watch/rebindings.h"
#include "debugger/control/watch/watch_trial.h"
#include "debugger/control/watch/watcher.h"
#include "unwinder/support/text.h"
#include "unwinder/target/proc/procfs.h"

enum { MAX_SAVED_SIZE = 16 << 20 };

/** Once a location is resolved, only `save breakpoints` gives it as the user typed it. */
void arming_read_locations(struct control *control, struct request *request)
{
    AUTO_BUFFER struct buffer saved = {0};
    buffer_read_file(&saved, arena_printf(&request->arena, "/proc/%d/fd/%d", getppid(), SLOT_SAVED),
                     MAX_SAVED_SIZE);
    control->has_commands = false;
    vector_each (known, &control->sites.list)
        (*known)->is_listed = false;
    struct site *site = NULL;
    bool goes_on = false; // such an internal breakpoint's stop is never the worker's business
    for (char *rest = saved.data, *line; (line = strsep(&rest, "\n"));) {
        if (site && text_starts_with(line, "  condition $bpnum "))
            sites_note_condition(&control->sites, site, line + strlen("  condition $bpnum "));
        goes_on = (goes_on && *line == ' ') || strstr(line, "$pyframes_goes_on");
        control->has_commands |= !goes_on && strcmp(line, "  commands") == 0;
        if (*line == ' ')
            continue;
        // gdb 18 starts with "with breakpoint pending on -- ".
        if (text_starts_with(line, "with ") && strstr(line, " -- "))
            line = strstr(line, " -- ") + strlen(" -- ");
        const char *command = strsep(&line, " ");
        site = line && text_matches_any(command, "break tbreak hbreak thbreak dprintf")
                   ? sites_add_location(&control->sites, line)
                   : NULL;
        if (site)
            site->is_listed = true;
    }
}

static bool has_started(struct control *control)
{
    return inferior_runs_python(&control->inferior) && watcher_of(control)->is_ready(control);
}

static bool can_bind(struct control *control)
{
    return control->mailbox_address && inferior_runs_python(&control->inferior) &&
           cpython_since(&control->inferior.py, 3, 10);
}

static void bind(struct control *control, struct request *request)
{
    if (!can_bind(control))
        return;
    const char *gap = sites_seek(&control->sites, &control->inferior);
    if (gap)
        notices_say(control, request,
                    "a breakpoint may miss code that is already loaded, as %s. To look again, "
                    "disable it, and enable it at a later stop.",
                    gap);
    sites_bind(&control->sites, &control->inferior);
    cython_stops_bind(control);
}

bool arming_update(struct control *control, struct request *request)
{
    if_conditions_revive(control, request);
    rows_match_breakpoints(control);
    if_conditions_read(control, &request->arena);
    // A new site's row is at the line that it has been moved to, so it is bound first.
    bind(control, request);
    return !rows_update(control, request);
}

/** A program that the debugger has started is there to be debugged, so the monitor needs no leave.
 */
void arming_choose_watcher(struct control *control, struct request *request)
{
    struct inferior *inferior = &control->inferior;
    const struct session_record *record = &control->session->record;
    control->may_choose_monitor =
        !record->may_monitor && !record->forbids_monitor && can_bind(control) &&
        cpython_since(&inferior->py, 3, 12) && !control->monitor.has_audit_hook &&
        control->was_launched &&
        (!control->cannot_call || control->is_at_start || control->monitor.is_installed);
    // After a vfork, the debugger takes the parent's debug registers to be in use in the child.
    bool can_watch = control->may_choose_monitor && !control->follows_child &&
                     !control->keeps_children && !hardware_watcher.obstacle(control);
    if (control->may_choose_monitor && !can_watch)
        notices_tell_of_monitor(control, request);
    control->has_chosen_monitor =
        control->may_choose_monitor && (control->has_chosen_monitor || !can_watch);
    control->awaits_monitor =
        control->has_chosen_monitor && can_watch && !control->monitor.is_installed;
}

static const char *obstacle_of_watchpoint(struct control *control, const struct site *site)
{
    if (!site->rebinding)
        return NULL;
    const char *lack = watch_trial_obstacle(control);
    return lack ? arena_printf(&control->inferior.arena, "is not armed: %s", lack) : site->obstacle;
}

void arming_plan(struct control *control, struct request *request)
{
    bool has_lines = false;
    vector_each (site, &control->sites.list)
        has_lines |= site_is_watched(*site);
    if (has_lines)
        arming_choose_watcher(control, request);
    const char *obstacle = mailbox_obstacle(control);
    bool can_catch = !obstacle && can_bind(control);
    control->has_started = has_started(control);
    if (!obstacle && control->has_started)
        obstacle = watcher_of(control)->obstacle(control);
    obstacle =
        obstacle ? arena_printf(&control->inferior.arena, "is not armed: %s", obstacle) : NULL;
    if (can_catch)
        hardware_watcher_count_registers(control);
    vector_each (site, &control->sites.list)
        (*site)->obstacle =
            site_has_line(*site) || !can_catch ? obstacle : obstacle_of_watchpoint(control, *site);
    control->is_armed = !obstacle && can_bind(control) && control->has_started;
    if (control->is_armed)
        watcher_of(control)->plan(control, request);
    notices_update(control, request);
}

bool arming_is_needed(const struct control *control)
{
    vector_each (site, &control->sites.list)
        if ((*site)->is_listed || (*site)->is_typed)
            return true;
    return callers_are_wanted(control);
}

static bool has_work(const struct control *control)
{
    vector_each (site, &control->sites.list)
        if ((*site)->numbers.count && !(*site)->is_cython)
            return true;
    return control->step.kind;
}

void arming_delete_ended_watchpoints(struct control *control, struct request *request)
{
    vector_each (pointer, &control->sites.list) {
        struct site *site = *pointer;
        if (!site->is_watchpoint ||
            (site->rebinding ? !site->rebinding->has_ended : control->keeps_children))
            continue;
        vector_each (number, &site->numbers) {
            if (!site->rebinding)
                notices_say(control, request, "watchpoint %d has ended with its process.", *number);
            buffer_printf(&request->reply, "delete %d\n", *number);
        }
        site->numbers.count = 0;
    }
}

static void arm_watchers(struct control *control, struct request *request,
                         struct internal_places *places)
{
    const struct watcher *chosen =
        control->is_armed && has_work(control) ? watcher_of(control) : NULL;
    bool needs_monitor = chosen && (chosen == &monitor_watcher || control->awaits_monitor);
    if (chosen != &hardware_watcher)
        hardware_watcher.disarm(control, request);
    if (!needs_monitor)
        monitor_watcher.disarm(control, request);
    for (enum internal_breakpoint internal = 0; chosen && internal < INTERNAL_MONITOR; internal++)
        places->of[internal] =
            chosen->arm(control, request, internal_breakpoint_question(internal));
    // Code that is yet to come may need it, and no breakpoint can be set while the target runs.
    if (needs_monitor)
        places->of[INTERNAL_MONITOR] = monitor_watcher.arm(control, request, QUESTION_MONITOR);
    else if (control->may_choose_monitor && places->of[INTERNAL_NEW_CODE])
        places->of[INTERNAL_MONITOR] = monitor_loader_find_ascii(&control->inferior);
    for (int i = 0; i < DEBUG_REGISTERS; i++)
        places->of[INTERNAL_STORE + i] =
            rebindings_use(control, i) && !watch_trial_obstacle(control);
    places->of[INTERNAL_FORK] = chosen && notices_await_child(control);
}

void arming_arm(struct control *control, struct request *request)
{
    arming_plan(control, request);
    arming_delete_ended_watchpoints(control, request);
    struct internal_places places = {0};
    arm_watchers(control, request, &places);
    const struct step *step = &control->step;
    places.of[INTERNAL_NATIVE] = step->kind == STEP_INTO ? step->native_set : 0;
    places.of[INTERNAL_RETURN] = step->kind ? step->native_caller.pc : 0;
    for (enum internal_breakpoint internal = INTERNAL_RAISE; internal <= INTERNAL_MATCH; internal++)
        places.of[internal] = catches_place(control, internal_breakpoint_question(internal));
    places.of[INTERNAL_LANDING] =
        (step->kind && !step->has_own_landing) || control->must_land ? step->landing : 0;
    cython_stops_plan(control);
    if (can_bind(control) && cython_stops_await_module(control))
        places.of[INTERNAL_EXTENSION] = inferior_symbol(&control->inferior, "PyModuleDef_Init");
    bool is_needed = arming_is_needed(control);
    places.of[INTERNAL_CHILD] = is_needed && control->keeps_children;
    places.of[INTERNAL_START] = places.of[INTERNAL_CHILD] ||
                                (is_needed && !control->has_started && !mailbox_obstacle(control));
    places.of[INTERNAL_EXEC] =
        places.of[INTERNAL_CHILD] ||
        (control->mailbox_address && ((control->is_armed && has_work(control)) ||
                                      places.of[INTERNAL_RAISE] || places.of[INTERNAL_EXTENSION] ||
                                      control->cython.wanted.count || callers_are_wanted(control)));
    if (control->mailbox_address)
        mailbox_write(control);
    callers_tell_apart(control, request);
    internal_breakpoints_set(control, request, places);
    control->is_running = true;
}

void arming_leave(struct control *control, struct request *request, bool will_run)
{
    control->step.kind = STEP_NONE;
    if (!will_run)
        monitor_watcher.disarm(control, request);
    internal_breakpoints_delete(control, request, ~0U);
    internal_breakpoints_set(
        control, request,
        (struct internal_places){.of[INTERNAL_START] = will_run && arming_is_needed(control)});
    rows_unload(control, request);
    vector_each (site, &control->sites.list)
        (*site)->is_sought = (*site)->is_left_to_native = false;
    control->has_started = false;
    control->is_running = will_run;
}
