/** The watcher that uses the processor's debug registers, and runs no Python. */
#include <string.h>

#include "debugger/control/breakpoints/internal_breakpoints.h"
#include "debugger/control/breakpoints/new_code.h"
#include "debugger/control/breakpoints/notices.h"
#include "debugger/control/watch/line_entries.h"
#include "debugger/control/watch/rebindings.h"
#include "debugger/control/watch/tracer.h"
#include "debugger/control/watch/watch_trial.h"
#include "debugger/control/watch/watcher.h"
#include "unwinder/image/environment.h"

#define USE_MONITOR "; try `pyframes set monitor on`"

static const char *find_obstacle(struct control *control)
{
    struct inferior *inferior = &control->inferior;
    const char *jit = environment_at_start(inferior->target, "PYTHON_JIT");
    bool can_monitor = cpython_since(&inferior->py, 3, 12);
    if (!cpython_since(&inferior->py, 3, 10))
        return arena_printf(&inferior->arena,
                            "stopping on a line needs Python 3.10 or later, and this is %s; a C "
                            "breakpoint with py-condition works",
                            inferior->py.version_text);
    if (inferior->py.free_threaded)
        return "without a GIL each thread has its own bytecode, which watchpoints miss" USE_MONITOR;
    if (cpython_since(&inferior->py, 3, 13) && jit && *jit && *jit != '0')
        return "watchpoints miss what CPython's JIT runs" USE_MONITOR ", or PYTHON_JIT=0";
    const char *lack = watch_trial_obstacle(control);
    return lack ? arena_printf(&inferior->arena, "%s%s", lack,
                               can_monitor ? USE_MONITOR
                                           : ", and Python before 3.12 offers no other way")
                : NULL;
}

static bool is_ready(struct control *control)
{
    (void)control;
    return true;
}

void hardware_watcher_count_registers(struct control *control)
{
    control->plan.available = DEBUG_REGISTERS;
    vector_each (listed, &control->listing.list)
        control->plan.available -= listing_takes_register(listed) &&
                                   internal_breakpoints_identify(listed) == INTERNAL_COUNT;
    rebindings_plan(control);
}

static struct error *begin_step(struct control *control, const struct python_stack *stack)
{
    hardware_watcher_count_registers(control);
    control->plan.step_needs = tracer_begin(control, stack);
    return control->plan.step_needs <= control->plan.available
               ? NULL
               : error_create("this step needs %d debug registers, and your watchpoints leave %d",
                              control->plan.step_needs,
                              control->plan.available < 0 ? 0 : control->plan.available);
}

static bool is_planned(const struct control *control, struct watched_unit watched)
{
    for (size_t i = 0; i < control->plan.count; i++)
        if (watched_address(control->plan.units[i]) == watched_address(watched))
            return true;
    return false;
}

static const char *plan_site(struct control *control, const struct site *site)
{
    struct arena *arena = &control->inferior.arena;
    const char *way_out = cpython_since(&control->inferior.py, 3, 12) ? USE_MONITOR : "";
    vector_each (binding, &site->bindings)
        if (binding->code->bytecode->is_hidden)
            return arena_printf(
                arena, "is not armed: a tracing tool or the JIT has rewritten its code%s", way_out);
    struct watched_unit units[4 * DEBUG_REGISTERS];
    size_t count = line_entries_of(site, units, COUNT_OF(units));
    int needed = (int)count, left = control->plan.available - (int)control->plan.count;
    for (size_t i = 0; i < count && i < COUNT_OF(units); i++)
        needed -= is_planned(control, units[i]);
    vector_each (binding, &site->bindings)
        if (needed > left && strcmp(binding->code->file, site->bindings.items->code->file) != 0)
            return arena_printf(arena,
                                "is not armed: it is in more files than there are debug registers "
                                "for, such as %s and %s; give more of its name%s",
                                site->bindings.items->code->file, binding->code->file, way_out);
    if (count > DEBUG_REGISTERS)
        return arena_printf(arena,
                            "is not armed: its line can start in %zu places, and the processor "
                            "watches only %d; use the next line%s",
                            count, DEBUG_REGISTERS, way_out);
    if (needed > left)
        return arena_printf(arena,
                            "is not armed: no debug register is left for it (it needs %d of "
                            "the %d); delete or disable another breakpoint or watchpoint%s",
                            needed, DEBUG_REGISTERS, way_out);
    if (control->step.kind && needed && needed > left - control->plan.step_needs)
        return "is suspended during this step, which needs its debug registers";
    for (size_t i = 0; i < count; i++)
        if (!is_planned(control, units[i]))
            control->plan.units[control->plan.count++] = units[i];
    return NULL;
}

static void choose_addresses(struct control *control)
{
    uint64_t *watched = control->mailbox.watched, frames[DEBUG_REGISTERS];
    size_t count = 0, frame_count = control->step.kind ? tracer_addresses(control, frames) : 0;
    for (; count < control->plan.count; count++)
        watched[count] = line_entries_address(control, control->plan.units[count]);
    for (size_t i = 0; i < frame_count && (int)count < control->plan.available; i++)
        watched[count++] = frames[i];
    // Watchpoints that are left over share one register.
    for (int i = (int)count; i < control->plan.available; i++)
        watched[i] = control_spare_address(control);
}

/** Whether the thread may come to the site with no call and no loop, so before the monitor does. */
static bool is_near(const struct site *site, const struct python_stack *stack)
{
    vector_each (binding, &site->bindings)
        vector_each (frame, &stack->frames)
            if (frame->code->address == binding->code->address && frame->line < binding->line)
                return true;
    return false;
}

static void plan_sites(struct control *control)
{
    enum { FAR = 1 << 30 };
    struct python_stack stack =
        control->awaits_monitor ? inferior_frames(&control->inferior) : (struct python_stack){0};
    control->plan.count = 0;
    // The oldest breakpoints keep their registers.
    for (int rank = 0, next; rank >= 0; rank = next) {
        next = -1;
        vector_each (pointer, &control->sites.list) {
            struct site *site = *pointer;
            int own = site->is_goal ? 0 : site_is_watched(site) ? site->numbers.items[0] : -1;
            own += own > 0 && control->awaits_monitor && !is_near(site, &stack) ? FAR : 0;
            if (own == rank)
                site->obstacle = plan_site(control, site);
            else if (own > rank && (next < 0 || own < next))
                next = own;
            // A step sees the lines of its own frames.
            if (own == rank && control->awaits_monitor &&
                (own >= FAR || (own && control->step.kind)))
                site->obstacle = NULL;
        }
    }
    choose_addresses(control);
}

static bool is_short(const struct control *control)
{
    vector_each (site, &control->sites.list)
        if (site_is_watched(*site) && (*site)->obstacle)
            return true;
    return false;
}

static void make_plan(struct control *control, struct request *request)
{
    plan_sites(control);
    if (is_short(control) && monitor_watcher_take_over(control, request))
        plan_sites(control);
}

static uint64_t arm(struct control *control, struct request *request, enum question question)
{
    (void)request;
    bool has_sites = false;
    vector_each (site, &control->sites.list)
        has_sites |= site_is_watched(*site);
    if (question >= QUESTION_NEW_CODE)
        return has_sites ? new_code_place(&control->inferior, question) : 0;
    int number = (int)question - QUESTION_WATCH;
    // Code that is loaded later may need all the registers. A step alone has one to spare.
    return number < control->plan.available &&
           (has_sites || (control->step.kind && number <= control->plan.step_needs));
}

static void disarm(struct control *control, struct request *request)
{
    (void)request;
    control->plan.count = 0;
    for (int i = 0; i < control->plan.available; i++)
        control->mailbox.watched[i] = control_spare_address(control);
}

static void plan_anew(struct control *control, bool has_new_code)
{
    sites_bind(&control->sites, &control->inferior);
    if (has_new_code)
        make_plan(control, NULL);
    else
        plan_sites(control);
    notices_update(control, NULL);
}

static bool check_unit(struct control *control, size_t number, struct arrival *ret)
{
    if (number >= control->plan.count)
        return false;
    if (known_code_is_alive(&control->inferior.py, control->plan.units[number].code))
        return line_entries_check(control, control->plan.units[number],
                                  control->mailbox.watched[number], ret);
    plan_anew(control, false);
    return false;
}

static void answer(struct control *control, enum question question)
{
    struct inferior *inferior = &control->inferior;
    if (question >= QUESTION_NEW_CODE) {
        bool has_new =
            sites_note_code(&control->sites, inferior, new_code_argument(inferior, question));
        if (known_code_drop_dead(&control->sites.codes, &inferior->py) || has_new)
            plan_anew(control, true);
        return;
    }
    struct arrival arrival;
    bool is_stepping = control->step.kind && control->step.tid == inferior->thread.tid;
    if (check_unit(control, question - QUESTION_WATCH, &arrival)) {
        arrival.ends_step = is_stepping && tracer_note(control, &arrival);
        arrival_handle(control, arrival);
    } else if (is_stepping && tracer_look(control, &arrival)) {
        line_entries_note(&arrival);
        arrival_handle(control, arrival);
    }
    if (is_stepping || !control->step.kind)
        choose_addresses(control);
}

const struct watcher hardware_watcher = {find_obstacle, is_ready, begin_step, make_plan,
                                         arm,           disarm,   answer};
