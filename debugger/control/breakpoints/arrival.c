#include "debugger/control/breakpoints/arrival.h"

#include <string.h>

#include "debugger/control/breakpoints/if_conditions.h"
#include "debugger/control/breakpoints/landing.h"
#include "debugger/control/breakpoints/mailbox.h"
#include "debugger/control/breakpoints/notices.h"
#include "debugger/control/breakpoints/python_names.h"
#include "debugger/control/breakpoints/returned.h"
#include "unwinder/languages/cython_variables.h"

static bool catches(struct cpython *py, struct site *site, const struct arrival *arrival)
{
    if (strcmp(site->exception, SITE_UNCAUGHT) == 0)
        return arrival->is_uncaught;
    bool is_caught = arrival->is_first_raise &&
                     (!*site->exception ||
                      exceptions_is_a(py, arrival->raised, python_names_last(site->exception)));
    site->was_bound |= is_caught;
    return is_caught;
}

static bool is_bound_at(struct control *control, struct site *site, const struct arrival *arrival)
{
    vector_each (start, &site->starts.list)
        if (start->address == arrival->address)
            return true;
    // A step or a breakpoint may be told of the same instruction, and parks the thread anew.
    if (site->rebinding)
        return arrival->code && !arrival->raised && site->rebinding->due_frame == arrival->frame &&
               site->rebinding->due_unit == arrival->unit;
    if (!arrival->code || arrival->skips_breakpoints)
        return false;
    if (arrival->raised)
        return site->exception && catches(&control->inferior.py, site, arrival);
    vector_each (binding, &site->bindings)
        if (binding->code == arrival->code &&
            binding->line == arrival->code->bytecode->units[arrival->unit].line)
            return site->file || arrival->starts_call;
    return false;
}

/** As in the debugger, a condition that cannot be tested stops the program. */
static bool is_met(struct control *control, int number, struct error *error, const bool *holds)
{
    if (!error)
        return *holds;
    notices_say(control, NULL, "the condition of breakpoint %d cannot be tested: %s.", number,
                error->message);
    error_destroy(error);
    return true;
}

static bool meets_condition(struct control *control, const struct site *site,
                            const struct arrival *arrival)
{
    if (!site->condition && !control->conditions.count)
        return true;
    struct cpython *py = &control->inferior.py;
    struct python_frame frame = {.address = arrival->frame,
                                 .code = arrival->code ? code_at(py, arrival->code->address) : NULL,
                                 .offset = 2L * arrival->unit};
    if (arrival->scope)
        frame = *arrival->scope;
    bool holds = true, is_wanted = false;
    if (!frame.code)
        return true;
    if (site->condition && !is_met(control, site->numbers.items[0],
                                   eval_condition(py, &frame, site->condition, &holds), &holds))
        return false;
    vector_each (number, &site->numbers)
        is_wanted |=
            is_met(control, *number, if_conditions_test(control, *number, &frame, &holds), &holds);
    return is_wanted;
}

/** Two spellings of a file can give one breakpoint two trampolines. It must stop at one of them. */
static bool has_own_breakpoint(const struct site *site, struct site *const *chosen, size_t count)
{
    vector_each (number, &site->numbers) {
        bool is_served = false;
        for (size_t i = 0; i < count; i++)
            vector_each (other, &chosen[i]->numbers)
                is_served |= *other == *number;
        if (!is_served)
            return true;
    }
    return false;
}

/** The debugger reports the oldest of the breakpoints at a place. */
static int compare_sites(const void *left, const void *right)
{
    const struct site *a = *(struct site *const *)left, *b = *(struct site *const *)right;
    int order = a->numbers.items[0] - b->numbers.items[0];
    return order ? order : (int)b->numbers.count - (int)a->numbers.count;
}

/** The main thread goes on to the program's end. */
bool arrival_ends_thread(struct control *control)
{
    if (control->inferior.thread.tid == control->inferior.target->pid ||
        control->step.native_caller.pc)
        return false;
    control->ended_tid = control->inferior.thread.tid;
    notices_say(control, NULL, "this thread has run its last line of your Python code.");
    return true;
}

bool arrival_handle(struct control *control, struct arrival arrival)
{
    struct site *chosen[PARKING_MAX_TRAMPOLINES - 2];
    uint64_t trampolines[PARKING_MAX_TRAMPOLINES] = {control->parking->way_in};
    size_t count = 0;
    VECTOR(struct site *) reached = {0};
    vector_each (site, &control->sites.list)
        if ((*site)->trampoline && (*site)->numbers.count && is_bound_at(control, *site, &arrival))
            *vector_push(&control->inferior.arena, &reached) = *site;
    vector_sort(&reached, compare_sites);
    vector_each (site, &reached) {
        if (count < COUNT_OF(chosen) && has_own_breakpoint(*site, chosen, count) &&
            meets_condition(control, *site, &arrival)) {
            arrival.news = (*site)->rebinding ? (*site)->rebinding->news : arrival.news;
            chosen[count++] = *site;
            trampolines[count] = (*site)->trampoline;
        }
    }
    struct step *step = &control->step;
    arrival.ends_step |=
        step->kind && step->goal && step->tid == control->inferior.thread.tid &&
        (step->takes_any_frame || arrival.address || arrival.frame == step->frame) &&
        is_bound_at(control, step->goal, &arrival);
    if (arrival.ends_step) {
        returned_by_call(control, &arrival);
        trampolines[++count] = step->landing;
        step->frame = arrival.frame;
    }
    if (!count)
        return false;
    mailbox_note_move(control);
    // The debugger's own step is dropped. It ends at the landing, if no breakpoint stops it first.
    if (control->answer == ANSWER_STOP && !arrival.ends_step) {
        control->answer = ANSWER_GO_ON;
        control->must_land = true;
        trampolines[++count] = step->landing = control->parking->landings[0];
    }
    struct inferior *inferior = &control->inferior;
    if (!parking_park(control->parking, inferior->target, &inferior->thread,
                      (struct parked){.frame = arrival.frame,
                                      .offset = arrival.address ? arrival.unit : 2L * arrival.unit,
                                      .traceback = arrival.traceback},
                      trampolines, count + 1)) {
        notices_say(control, NULL,
                    "thread %d is at a Python stop, but its stack cannot be written.",
                    inferior->thread.tid);
        control->answer = ANSWER_STOP;
        return false;
    }
    free(control->news);
    control->news = arrival.news ? memory_printf("%s", arrival.news) : NULL;
    // With a count, as in `next 3`, the debugger goes on from the landing and runs no hook.
    if (arrival.ends_step && control->step.has_own_landing)
        landing_prepare(control, control->step.landing, false);
    landing_end_stack(control);
    return true;
}

const struct python_frame *arrival_parked_frame(struct control *control)
{
    struct inferior *inferior = &control->inferior;
    struct registers real = inferior->thread.registers;
    struct parked parked;
    if (!parking_find(control->parking, inferior->target, &real, &parked))
        return NULL;
    registers_set(&real, REGISTER_PC, parked.pc);
    registers_set(&real, REGISTER_SP, parked.sp);
    struct native_frame native = {0};
    vector_each (site, &control->sites.list)
        vector_each (start, &(*site)->starts.list)
            if (start->address == parked.pc &&
                stack_find_caller(&inferior->program->modules, &real, true, &native,
                                  &(struct registers){0}))
                return cython_variables_read(&inferior->py, &native, start->function, 0);
    struct python_stack stack = inferior_frames(inferior);
    vector_each (frame, &stack.frames) {
        frame->offset = parked.offset;
        if (frame->address == parked.frame)
            return frame;
    }
    return NULL;
}
