#include "debugger/control/breakpoints/cython_stops.h"

#include <string.h>

#include "debugger/control/breakpoints/arrival.h"
#include "debugger/control/breakpoints/python_names.h"
#include "debugger/gdb/debuggee.h"
#include "unwinder/image/symbols.h"
#include "unwinder/languages/cython_name.h"
#include "unwinder/languages/cython_variables.h"
#include "unwinder/support/source_path.h"
#include "unwinder/support/text.h"

/** The debugger looks each breakpoint up again whenever it loads a file. */
enum { MAX_STEP_STARTS = 2000 };

/** PyModuleDef has been so since Python 3.5. Cython's first slot makes the module. */
enum { DEFINITION_NAME = 24, DEFINITION_SLOTS = 56, SLOT_CREATE = 1 };

static bool may_be_cythons(const struct site *site)
{
    return (site->numbers.count || site->is_goal || site->is_typed) &&
           (site->is_cython || (site_has_line(site) && !site->file));
}

static bool names_function(const char *wanted, const char *function)
{
    size_t rest = strlen(function) - strlen(wanted);
    return text_ends_with(function, wanted) && (!rest || function[rest - 1] == '.');
}

/** An installed module is searched for a function only if the name has the module's in it. */
static bool may_be_in(const struct site *site, const char *path)
{
    const char *name = text_basename(path);
    AUTO_FREE char *stem = memory_printf("%.*s.", (int)strcspn(name, "."), name);
    if (site->file && text_ends_with(site->file, ".pyx") &&
        text_starts_with(text_basename(site->file), stem))
        return true;
    return !source_path_is_in_library(path) || (site->function && strstr(site->function, stem));
}

static void bind_in(struct control *control, struct site *site, struct module *module)
{
    struct inferior *inferior = &control->inferior;
    struct cython_starts found = {0};
    cython_starts_find(inferior->program, module,
                       (struct cython_wish){.file = site->file, .line = site->line},
                       &inferior->arena, &found);
    int line = INT32_MAX;
    vector_each (start, &found.list) {
        start->is_first &= site->file
                               ? python_names_file_is(inferior->target, site->file, start->file) ||
                                     *start->file != '/'
                               : names_function(site->function, start->function);
        line = start->is_first && start->line < line ? start->line : line;
    }
    vector_each (start, &found.list) {
        if (!start->is_first || start->line != line)
            continue;
        *vector_push(&control->sites.arena, &site->starts.list) = *start;
        site->has_file = site->was_bound = true;
        site->bound_line = line;
    }
    site->has_file |= site->file && !found.list.count &&
                      text_starts_with(module_name(module),
                                       arena_printf(&inferior->arena, "%.*s.",
                                                    (int)strcspn(text_basename(site->file), "."),
                                                    text_basename(site->file)));
}

void cython_stops_bind(struct control *control)
{
    struct inferior *inferior = &control->inferior;
    vector_each (pointer, &control->sites.list) {
        struct site *site = *pointer;
        for (size_t i = 0; may_be_cythons(site) && i < inferior->target->mappings.count; i++) {
            const struct mapping *mapping = &inferior->target->mappings.items[i];
            uint64_t key = address_map_mix((uintptr_t)site, mapping->start);
            if (!mapping->path || mapping->offset || !strstr(mapping->path, ".so") ||
                !may_be_in(site, mapping->path) || address_map_get(&control->cython.searched, key))
                continue;
            address_map_put(&control->sites.arena, &control->cython.searched, key, site);
            struct module *module = modules_starting_at(&inferior->program->modules, mapping);
            if (module && cython_name_is_in(module))
                bind_in(control, site, module);
        }
    }
}

bool cython_stops_await_module(const struct control *control)
{
    vector_each (site, &control->sites.list)
        if (may_be_cythons(*site) && !(*site)->was_bound)
            return true;
    return false;
}

bool cython_stops_want_module(struct control *control)
{
    struct cpython *py = &control->inferior.py;
    uint64_t definition = inferior_argument(&control->inferior, 0);
    uint64_t slots = cpython_field(py, definition, py->at.object_sizeof + DEFINITION_SLOTS);
    uint64_t key = address_map_mix(definition);
    struct debuggee now;
    if (cpython_small_field(py, slots, 0, 4) != SLOT_CREATE ||
        address_map_get(&control->cython.searched, key) || !debuggee_open(definition, &now))
        return false;
    // The thread comes here again when it goes on, and so does the import.
    address_map_put(&control->sites.arena, &control->cython.searched, key, control);
    const char *path = target_mapping(now.target, definition)->path;
    bool is_wanted = false;
    vector_each (site, &control->sites.list)
        is_wanted |= path && may_be_cythons(*site) && !(*site)->was_bound && may_be_in(*site, path);
    target_destroy(now.target);
    return is_wanted;
}

/** Those of the function that `address` is in. */
static void find_starts(struct control *control, uint64_t address, struct arena *arena,
                        struct cython_starts *ret)
{
    struct program *program = control->inferior.program;
    struct module *module = modules_at(&program->modules, address);
    struct symbol function;
    if (module && !module->jit && symbols_at(module, address, &function) &&
        strstr(function.name, "__pyx_"))
        cython_starts_find(
            program, module,
            (struct cython_wish){function.address, function.address + function.size, 0, NULL},
            arena, ret);
}

static const struct cython_start *start_at(const struct cython_starts *starts, uint64_t address)
{
    // Of the lines that start there, the last is the one whose code follows.
    for (size_t i = starts->list.count; i--;)
        if (starts->list.items[i].address == address)
            return &starts->list.items[i];
    return NULL;
}

void cython_stops_begin_step(struct control *control, const struct parked *line, bool is_until)
{
    struct inferior *inferior = &control->inferior;
    struct cython_state *state = &control->cython;
    struct target_thread thread = inferior->thread;
    registers_set(&thread.registers, REGISTER_PC, line->pc);
    registers_set(&thread.registers, REGISTER_SP, line->sp);
    struct native_stack stack = {0};
    stack_unwind(&inferior->program->modules, &thread, &inferior->arena, &stack);
    state->steps.list.count = 0;
    vector_each (frame, &stack.frames)
        if (state->steps.list.count < MAX_STEP_STARTS &&
            (frame == stack.frames.items || frame->instruction != frame[-1].instruction))
            find_starts(control, frame->instruction, &control->sites.arena, &state->steps);
    const struct cython_start *start = start_at(&state->steps, line->pc);
    state->serial = control->step.serial;
    state->cfa = stack.frames.count ? stack.frames.items->cfa : 0;
    state->depth = start ? start->depth : 0;
    state->line = (int)line->offset;
    state->least_line = is_until ? state->line : 0;
    state->is_same_frame = false;
    control->step.first_least_line = control->step.least_line = 0;
}

static bool is_stepping(const struct control *control)
{
    return control->step.kind && control->cython.serial == control->step.serial;
}

static void want(struct control *control, uint64_t address)
{
    vector_each (known, &control->cython.wanted)
        if (*known == address)
            return;
    *vector_push(&control->sites.arena, &control->cython.wanted) = address;
}

void cython_stops_plan(struct control *control)
{
    struct cython_state *state = &control->cython;
    state->wanted.count = 0;
    vector_each (site, &control->sites.list)
        for (size_t i = 0;
             ((*site)->numbers.count || (*site)->is_goal) && i < (*site)->starts.list.count; i++)
            want(control, (*site)->starts.list.items[i].address);
    for (size_t i = 0; is_stepping(control) && i < state->steps.list.count; i++)
        want(control, state->steps.list.items[i].address);
    size_t kept = 0;
    vector_each (place, &state->parked)
        vector_each (address, &state->wanted)
            if (*address == place->pc)
                state->parked.items[kept++] = *place;
    state->parked.count = kept;
}

static bool ends_step(struct control *control, const struct cython_start *start, uint64_t cfa)
{
    struct cython_state *state = &control->cython;
    if (!is_stepping(control) || control->step.tid != control->inferior.thread.tid)
        return false;
    state->is_same_frame = cfa == state->cfa && start->depth == state->depth;
    if (cfa > state->cfa || (cfa == state->cfa && start->depth < state->depth))
        return true;
    if (!state->is_same_frame)
        return control->step.kind == STEP_INTO;
    return control->step.kind != STEP_OUT && start->line != state->line &&
           start->line > state->least_line;
}

/** A thread that was parked comes back to the same internal breakpoint. */
static bool is_on_way_back(struct cython_state *state, struct place place, bool forgets)
{
    vector_each (known, &state->parked) {
        if (known->pc != place.pc || known->sp != place.sp)
            continue;
        if (forgets)
            *known = state->parked.items[--state->parked.count];
        return true;
    }
    return false;
}

bool cython_stops_answer(struct control *control, bool is_entry)
{
    struct inferior *inferior = &control->inferior;
    struct target_thread thread = inferior->thread;
    struct parked parked;
    // A step's entry and a breakpoint may be told of the same instruction.
    bool is_parked = parking_find(control->parking, inferior->target, &thread.registers, &parked);
    if (is_parked) {
        registers_set(&thread.registers, REGISTER_PC, parked.pc);
        registers_set(&thread.registers, REGISTER_SP, parked.sp);
    }
    uint64_t pc = thread.registers.value[REGISTER_PC];
    struct cython_starts starts = {0};
    const struct cython_start *start =
        is_stepping(control) ? start_at(&control->cython.steps, pc) : NULL;
    vector_each (site, &control->sites.list)
        start = start ? start : start_at(&(*site)->starts, pc);
    if (!start)
        find_starts(control, pc, &inferior->arena, &starts);
    if (!start && !(start = start_at(&starts, pc)))
        return false;
    struct native_frame frame = {0};
    stack_find_caller(&inferior->program->modules, &thread.registers, true, &frame,
                      &(struct registers){0});
    struct cython_state *state = &control->cython;
    const struct place here = {pc, thread.registers.value[REGISTER_SP]};
    if (is_entry ? is_stepping(control) && frame.cfa == state->cfa
                 : !is_parked && is_on_way_back(state, here, true))
        return true;
    bool has_entered = is_entry || (is_parked && control->cython.has_entered);
    control->cython.has_entered = has_entered;
    struct arrival arrival = {.frame = PARKED_IN_CYTHON,
                              .unit = start->line,
                              .address = pc,
                              .scope =
                                  cython_variables_read(&inferior->py, &frame, start->function, 0),
                              .ends_step = ends_step(control, start, frame.cfa) || has_entered};
    if (arrival_handle(control, arrival) && !is_on_way_back(state, here, false))
        *vector_push(&control->sites.arena, &state->parked) = here;
    return true;
}
