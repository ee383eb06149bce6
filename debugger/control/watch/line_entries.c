#include "debugger/control/watch/line_entries.h"

#include "unwinder/image/cfi.h"
#include "unwinder/image/symbols.h"

enum { MAX_MARKS = 64, TAIL_CALLING_LOOP_SIZE = 8192 };

/**
 * 3.10 may record an instruction before it reads it, and the one before is then not known. That
 * matters at a join: an entry that can also be reached from within its line. So a unit on one of
 * the two ways there is watched too, and leaves a mark for the frame.
 */
static struct mark {
    uint64_t frame;
    int unit;
} marks[MAX_MARKS];

static void put_mark(uint64_t frame, int unit)
{
    static size_t next;
    marks[next++ % MAX_MARKS] = (struct mark){frame, unit};
}

static bool take_mark(uint64_t frame, int unit)
{
    bool found = false;
    for (struct mark *mark = marks; mark < marks + MAX_MARKS; mark++) {
        found |= mark->frame == frame && mark->unit == unit;
        mark->frame = mark->frame == frame ? 0 : mark->frame;
    }
    return found;
}

static bool leads_to(const struct bytecode *bytecode, int from, int to)
{
    const struct code_unit *unit = &bytecode->units[from];
    return (unit->target == to && unit->kind != OPCODE_SET_HANDLER) ||
           (from + 1 == to && bytecode_goes_on(unit));
}

static bool branches(const struct code_unit *unit)
{
    return unit->target >= 0 && bytecode_goes_on(unit) && unit->kind != OPCODE_SET_HANDLER;
}

/** Whether every way to `join` from within its line ends without a branch. */
static bool has_straight_ways(const struct bytecode *bytecode, int join)
{
    for (int from = 0; from < join; from++)
        if (leads_to(bytecode, from, join) && !bytecode_reports(bytecode, from, join) &&
            branches(&bytecode->units[from]))
            return false;
    return true;
}

static bool is_join(const struct bytecode *bytecode, int entry)
{
    for (int from = 0; bytecode->start < 0 && from < entry; from++)
        if (leads_to(bytecode, from, entry) && !bytecode_reports(bytecode, from, entry))
            return true;
    return false;
}

/** An entry from which the line can only run on to `join`, such as a `for` line's first; or -1. */
static int entry_before(const struct bytecode *bytecode, int join)
{
    for (int unit = join - 1; unit >= 0 && bytecode->units[unit].line == bytecode->units[join].line;
         unit--) {
        if (bytecode->units[unit].target > join)
            break;
        if (bytecode->units[unit].is_entry)
            return unit;
    }
    return -1;
}

/** Whether `unit` leaves the mark for `join`. `*is_within` says that the mark means no new line. */
static bool marks_join(const struct bytecode *bytecode, int unit, int join, bool *is_within)
{
    int entry = entry_before(bytecode, join);
    *is_within = entry >= 0 || has_straight_ways(bytecode, join);
    if (entry >= 0)
        return unit == entry;
    return unit >= 0 && leads_to(bytecode, unit, join) &&
           bytecode_reports(bytecode, unit, join) != *is_within;
}

static void add(struct watched_unit watched, struct watched_unit *list, size_t room, size_t *count)
{
    for (size_t i = 0; i < *count && i < room; i++)
        if (list[i].code == watched.code && list[i].unit == watched.unit)
            return;
    if (*count < room)
        list[*count] = watched;
    ++*count;
}

size_t line_entries_of(const struct site *site, struct watched_unit *ret, size_t room)
{
    size_t count = 0;
    vector_each (binding, &site->bindings) {
        const struct bytecode *bytecode = binding->code->bytecode;
        for (int entry = 0; entry < bytecode->count && count <= 2 * room; entry++) {
            if (!bytecode->units[entry].is_entry || bytecode->units[entry].line != binding->line)
                continue;
            add((struct watched_unit){binding->code, entry}, ret, room, &count);
            if (!site->file)
                break;
            bool is_within, needs_marks = is_join(bytecode, entry);
            for (int unit = 0; needs_marks && unit < bytecode->count; unit++)
                if ((bytecode->units[unit].is_entry || leads_to(bytecode, unit, entry)) &&
                    marks_join(bytecode, unit, entry, &is_within))
                    add((struct watched_unit){binding->code, unit}, ret, room, &count);
        }
    }
    return count;
}

static void leave_marks(const struct bytecode *bytecode, uint64_t frame, int unit)
{
    bool is_within;
    const int line = bytecode->units[unit].line, target = bytecode->units[unit].target;
    for (int join = 0; bytecode->start < 0 && join < bytecode->count; join++)
        if (bytecode->units[join].is_entry &&
            (bytecode->units[join].line == line || join == unit + 1 || join == target) &&
            is_join(bytecode, join) && marks_join(bytecode, unit, join, &is_within))
            put_mark(frame, join);
}

/** A function that the eval loop calls may read the instructions too, as 3.11's does to speed them
 * up. */
static bool is_in_eval_loop(struct inferior *inferior, uint64_t state, uint64_t frame)
{
    struct cpython *py = &inferior->py;
    struct registers registers = inferior->thread.registers;
    uint64_t pc = registers.value[REGISTER_PC], cfa = 0;
    if (pc < py->module->start || pc >= py->module->end)
        return false;
    struct symbol loop = {0};
    symbols_find_exported(py->module, "_PyEval_EvalFrameDefault", &loop);
    if (pc - loop.address < loop.size || !cpython_since(py, 3, 11))
        return true;
    // The loop's rare paths may have no symbol. Its own stack has a record that the frames lead to.
    uint64_t record = cpython_field(py, state, py->at.thread_cframe);
    for (int i = 0; !record && frame && i < FRAMES_MAX; i++) {
        record = frames_is_entry(py, frame) ? frame : 0;
        frame = cpython_field(py, frame, py->at.frame_previous);
    }
    // In a build that gives each instruction a function, those are one call further in.
    for (int depth = loop.size < TAIL_CALLING_LOOP_SIZE ? 2 : 1; depth-- && cfa <= record;) {
        const struct cfi_row *row = cfi_row_at(py->module, registers.value[REGISTER_PC] - !!cfa);
        struct registers caller;
        if (!row || !cfi_step(inferior->target, row, &registers, &cfa, &caller))
            return true;
        registers = caller;
    }
    return cfa > record;
}

/** What a step has last reported from a frame's record. In 3.10 that may come before the read. */
static struct mark reported;

void line_entries_note(const struct arrival *arrival)
{
    reported = (struct mark){arrival->frame, arrival->unit};
}

uint64_t line_entries_address(struct control *control, struct watched_unit watched)
{
    struct inferior *inferior = &control->inferior;
    const struct bytecode *bytecode = watched.code->bytecode;
    const struct code *running =
        reported.unit + 1 == watched.unit && !control->step.kind && bytecode->start >= 0
            ? frames_code_of(&inferior->py, reported.frame)
            : NULL;
    return running && running->address == watched.code->address &&
                   bytecode->units[reported.unit].kind == OPCODE_OTHER &&
                   inferior_last_unit(inferior, reported.frame, bytecode->address) == reported.unit
               ? reported.frame + inferior->py.at.frame_instruction
               : watched_address(watched);
}

static bool is_tracing(struct cpython *py, uint64_t state)
{
    // 3.11's record of an eval loop starts with a flag that a profiler sets too.
    return !cpython_since(py, 3, 11)
               ? cpython_field(py, state, py->at.thread_tracer)
               : !cpython_since(py, 3, 12) &&
                     cpython_small_field(py, cpython_field(py, state, py->at.thread_cframe), 0, 1);
}

/**
 * While tracing, 3.10 and 3.11 read each instruction two or three times, from as many places. So a
 * read is for a new turn only if it comes from a place that has read it before.
 */
static bool is_repeat(uint64_t frame, int unit, int before, uint64_t pc)
{
    static struct turn {
        uint64_t frame;
        int unit, before;
        uint64_t places[3];
    } turns[MAX_MARKS];
    static size_t next;
    struct turn *turn = turns;
    while (turn < turns + MAX_MARKS && (turn->frame != frame || turn->unit != unit))
        turn++;
    if (turn == turns + MAX_MARKS)
        *(turn = &turns[next++ % MAX_MARKS]) = (struct turn){.places = {pc}};
    for (size_t i = 0;
         i < COUNT_OF(turn->places) && turn->before == before && turn->places[i] != pc; i++)
        if (!turn->places[i])
            return (turn->places[i] = pc);
    *turn = (struct turn){frame, unit, before, {pc}};
    return false;
}

bool line_entries_check(struct control *control, struct watched_unit watched, uint64_t address,
                        struct arrival *ret)
{
    struct inferior *inferior = &control->inferior;
    struct cpython *py = &inferior->py;
    const struct thread_state *state = inferior_state(inferior);
    uint64_t frame =
        state ? target_pointer(py->target, inferior_frame_slot(inferior, state->address)) : 0;
    const struct code *running = frames_code_of(py, frame);
    if (!state || !running || running->address != watched.code->address ||
        !is_in_eval_loop(inferior, state->address, frame))
        return false;
    const struct bytecode *bytecode = watched.code->bytecode;
    int unit = watched.unit, before = inferior_last_unit(inferior, frame, bytecode->address);
    if (address != watched_address(watched) && before-- != unit)
        return false;
    if (is_tracing(py, state->address) &&
        is_repeat(frame, unit, cpython_since(py, 3, 11) ? before : 0,
                  inferior->thread.registers.value[REGISTER_PC]))
        return false;
    if (before + 1 != unit && before != unit &&
        bytecode_present_kind(py, bytecode, before) == OPCODE_PAIR)
        before++;
    bool is_new = bytecode_reports(bytecode, before, unit), is_within,
         is_marked = take_mark(frame, unit);
    *ret = (struct arrival){frame, watched.code, unit,
                            .starts_call = bytecode_starts_call(bytecode, before, unit)};
    if (before == unit && bytecode->start < 0) {
        marks_join(bytecode, -1, unit, &is_within);
        is_new = bytecode->units[unit].is_entry &&
                 (!is_join(bytecode, unit) || is_marked != is_within) &&
                 !(reported.frame == frame && reported.unit == unit);
    }
    reported.frame = reported.frame == frame ? 0 : reported.frame;
    leave_marks(bytecode, frame, unit);
    return is_new;
}
