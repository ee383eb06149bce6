#include "debugger/control/watch/tracer.h"

#include <string.h>

#include "debugger/control/breakpoints/notices.h"
#include "debugger/control/breakpoints/own_code.h"
#include "debugger/control/breakpoints/returned.h"
#include "debugger/control/watch/line_entries.h"
#include "unwinder/cpython/generator.h"

enum { MAX_PASSED_FRAMES = 10000, MAX_RETURNS = 2 };

struct traced_frame {
    uint64_t address; // 0 if there is none
    const struct known_code *code;
    int recorded;     // the unit that it held when last seen
    int last;         // the unit that has last been started
    bool runs_pair;   // that one also runs the next
    bool will_rewind; // that one puts an earlier unit in the record
    bool is_ahead;    // that one has been read, perhaps by a NOP that has yet to record itself
};

enum { OWN, CALLER, TRACED };

static struct traced_frame traced[TRACED];

/** A frame that is being finished runs at full speed, with only its `return` instructions watched.
 */
static struct {
    int units[MAX_RETURNS], count;
    bool is_near; // its record is watched instead
} returns;

static uint64_t code_of(struct cpython *py, uint64_t frame)
{
    return cpython_field(py, frame, py->at.frame_code) & ~(uint64_t)FRAMES_TAG_BITS;
}

static void start_unit(struct cpython *py, struct traced_frame *frame, int unit)
{
    const struct bytecode *bytecode = frame->code->bytecode;
    enum opcode_kind kind = bytecode_present_kind(py, bytecode, unit);
    frame->last = unit;
    frame->is_ahead = frame->recorded != unit;
    frame->runs_pair = kind == OPCODE_PAIR;
    frame->will_rewind = kind == OPCODE_RERAISE && bytecode->units[unit].argument;
}

/** The frame at `address`; or the next one out, past at most `passed` in which no step ends. */
static struct traced_frame trace(struct control *control, uint64_t address, int passed)
{
    struct cpython *py = &control->inferior.py;
    for (int i = 0; address && i < MAX_PASSED_FRAMES; i++) {
        const struct code *running =
            frames_is_entry(py, address) ? NULL : frames_code_of(py, address);
        bool is_passed = running && !own_code_ends_step(control, running);
        if (is_passed && !passed--)
            break;
        const struct known_code *code =
            running && !is_passed ? known_code_at(&control->sites.codes, py, running->address)
                                  : NULL;
        if (code && code->bytecode->start < code->bytecode->count - 1) {
            struct traced_frame frame = {.address = address,
                                         .code = code,
                                         .recorded = inferior_last_unit(&control->inferior, address,
                                                                        code->bytecode->address)};
            frame.last = frame.recorded;
            return frame;
        }
        address = cpython_field(py, address, py->at.frame_previous);
    }
    return (struct traced_frame){0};
}

static struct traced_frame trace_caller(struct control *control, uint64_t frame)
{
    struct cpython *py = &control->inferior.py;
    return trace(control, cpython_field(py, frame, py->at.frame_previous), MAX_PASSED_FRAMES);
}

static bool is_generator(struct cpython *py, const struct traced_frame *frame)
{
    return frame->address &&
           cpython_small_field(py, frame->code->address, py->at.code_flags, 4) & CODE_IS_GENERATOR;
}

static bool has_frame_records(const struct cpython *py)
{
    return py->at.thread_cframe != LAYOUT_ABSENT;
}

static bool is_finishing(const struct control *control)
{
    return control->step.least_line == STEP_NO_LINE && traced[OWN].address == control->step.frame;
}

/** A generator's caller may change at each resumption, which only its record shows. */
static void find_returns(struct control *control)
{
    const struct bytecode *bytecode = traced[OWN].code->bytecode;
    returns.is_near = is_generator(&control->inferior.py, &traced[OWN]) || bytecode->is_hidden;
    returns.count = 0;
    for (int unit = 0; unit < bytecode->count && !control->step.goal && !returns.is_near; unit++) {
        if (!bytecode_is_return(bytecode->units[unit].kind))
            continue;
        // The first may have been read already.
        returns.is_near = returns.count == MAX_RETURNS || unit == traced[OWN].last;
        if (!returns.is_near)
            returns.units[returns.count++] = unit;
    }
}

static bool is_returning(const struct traced_frame *frame, int unit)
{
    const struct bytecode *bytecode = frame->code->bytecode;
    return unit >= 0 && unit < bytecode->count && bytecode_is_return(bytecode->units[unit].kind);
}

/** Native code may call the same function again, whose frame is then in the same place. */
static void leave_if_returning(struct control *control)
{
    if (!traced[OWN].address || !traced[CALLER].address || is_finishing(control) ||
        !is_returning(&traced[OWN], traced[OWN].last))
        return;
    traced[OWN] = traced[CALLER];
    traced[CALLER] = trace_caller(control, traced[OWN].address);
}

/** For a frame that is being finished. Returns whether it has begun to return. */
static bool look_for_return(struct control *control, struct traced_frame *frame, int unit)
{
    struct cpython *py = &control->inferior.py;
    returns.is_near = true;
    frame->recorded = frame->last = unit;
    if (!is_returning(frame, unit) ||
        (!cpython_since(py, 3, 11) &&
         generator_state_of_frame(py, frame->address) == GENERATOR_RUNNING))
        return false;
    returned_by_frame(control, returned_find(py, frame->address, frame->code->bytecode, unit));
    return true;
}

int tracer_begin(struct control *control, const struct python_stack *stack)
{
    struct inferior *inferior = &control->inferior;
    struct cpython *py = &inferior->py;
    const struct traced_frame before = traced[OWN];
    tracer_forget();
    traced[OWN] =
        trace(control, stack->frames.items[stack->frames.count - control->step.depth].address, 0);
    struct parked parked;
    if (parking_find(control->parking, inferior->target, &inferior->thread.registers, &parked) &&
        parked.frame && parked.frame == traced[OWN].address) {
        int unit = (int)(parked.offset / 2);
        start_unit(py, &traced[OWN], unit);
        // As the second of a pair, it runs no third. If it was seen late, the next one is still
        // due.
        traced[OWN].runs_pair &= bytecode_present_kind(py, traced[OWN].code->bytecode,
                                                       traced[OWN].recorded) != OPCODE_PAIR ||
                                 traced[OWN].recorded == unit;
        if (before.address == parked.frame && before.last == unit)
            traced[OWN] = before;
    }
    if (control->step.kind == STEP_INTO)
        return 2 + has_frame_records(py);
    traced[CALLER] = trace_caller(control, traced[OWN].address);
    if (traced[OWN].address && is_finishing(control))
        find_returns(control);
    if (traced[OWN].address && is_finishing(control) &&
        is_returning(&traced[OWN], traced[OWN].recorded))
        look_for_return(control, &traced[OWN], traced[OWN].recorded);
    leave_if_returning(control);
    return (is_finishing(control) && !returns.is_near ? returns.count : 1) +
           (traced[CALLER].address || is_generator(py, &traced[OWN]));
}

void tracer_forget(void)
{
    memset(traced, 0, sizeof(traced));
}

uint64_t tracer_frame(void)
{
    return traced[OWN].address;
}

size_t tracer_addresses(struct control *control, uint64_t ret[static DEBUG_REGISTERS])
{
    const struct cpython *py = &control->inferior.py;
    size_t count = 0;
    if (control->step.kind == STEP_INTO && has_frame_records(py))
        ret[count++] = control->step.state + py->at.thread_cframe;
    if (control->step.kind == STEP_INTO)
        ret[count++] = inferior_frame_slot(&control->inferior, control->step.state);
    size_t own = count;
    bool is_far = is_finishing(control) && !returns.is_near;
    for (int i = 0; is_far && i < returns.count; i++)
        ret[count++] = watched_address((struct watched_unit){traced[OWN].code, returns.units[i]});
    // 3.10 records an instruction before the last one's stores are sure to be done.
    if (traced[OWN].address && !is_far)
        ret[count++] =
            traced[OWN].address + (is_finishing(control) && !cpython_since(py, 3, 11) &&
                                           is_returning(&traced[OWN], traced[OWN].recorded)
                                       ? py->at.frame_state
                                       : py->at.frame_instruction);
    if (traced[CALLER].address)
        ret[count++] = traced[CALLER].address + py->at.frame_instruction;
    // If a unit is waiting its turn, we must look again as soon as the thread has found its way
    // back.
    struct inferior *inferior = &control->inferior;
    struct parked parked;
    if (traced[OWN].address && !is_finishing(control) &&
        parking_find(control->parking, inferior->target, &inferior->thread.registers, &parked) &&
        traced[OWN].recorded !=
            inferior_last_unit(inferior, traced[OWN].address, traced[OWN].code->bytecode->address))
        ret[own] = parked.trampoline_sp + 8;
    return count;
}

static bool is_running(struct cpython *py, const struct traced_frame *frame, uint64_t innermost)
{
    return frame->address && frame->address == innermost &&
           code_of(py, innermost) == frame->code->address;
}

/** The traced frame that is innermost, or NULL. */
static struct traced_frame *follow(struct control *control)
{
    struct cpython *py = &control->inferior.py;
    uint64_t innermost =
        target_pointer(py->target, inferior_frame_slot(&control->inferior, control->step.state));
    if (control->step.kind == STEP_INTO && !is_running(py, &traced[OWN], innermost)) {
        struct traced_frame next = trace(control, innermost, 0);
        traced[OWN] = next.address == traced[OWN].address && next.code == traced[OWN].code
                          ? traced[OWN]
                          : next;
    }
    if (is_running(py, &traced[CALLER], innermost)) {
        // A step over an `await` or a `yield` waits for its frame to be resumed.
        bool waits = is_generator(py, &traced[OWN]) &&
                     generator_state_of_frame(py, traced[OWN].address) == GENERATOR_SUSPENDED;
        traced[OWN] = waits ? traced[OWN] : traced[CALLER];
        traced[CALLER] = waits ? (struct traced_frame){0} : trace_caller(control, innermost);
    } else if (control->step.kind != STEP_INTO && is_running(py, &traced[OWN], innermost) &&
               is_generator(py, &traced[OWN])) {
        traced[CALLER] = trace_caller(control, innermost);
    }
    return is_running(py, &traced[OWN], innermost) ? &traced[OWN] : NULL;
}

/** The interpreter also uses the record to say where a frame is to go on. */
static bool is_only_a_mark(const struct traced_frame *frame, int unit)
{
    const struct bytecode *bytecode = frame->code->bytecode;
    if (frame->last < 0 || frame->last >= bytecode->count)
        return false;
    const struct code_unit *last = &bytecode->units[frame->last];
    return frame->will_rewind || (last->kind == OPCODE_YIELD_FROM && unit == frame->last - 1) ||
           ((last->kind == OPCODE_ITERATE || last->kind == OPCODE_SEND) &&
            unit == last->target - 1 && bytecode->version >> 16 == PYTHON_VERSION(3, 12) >> 16);
}

/** With no caller, no line will follow. The main thread goes on to the program's end. */
static bool ends_thread(struct control *control, const struct traced_frame *frame)
{
    return bytecode_is_return(
               bytecode_present_kind(&control->inferior.py, frame->code->bytecode, frame->last)) &&
           !trace_caller(control, frame->address).address && arrival_ends_thread(control);
}

static bool look(struct control *control, struct arrival *ret)
{
    struct cpython *py = &control->inferior.py;
    struct traced_frame *frame = follow(control);
    if (!frame)
        return false;
    const struct bytecode *bytecode = frame->code->bytecode;
    int unit = inferior_last_unit(&control->inferior, frame->address, bytecode->address),
        before = frame->last;
    if (is_finishing(control)) {
        *ret = (struct arrival){frame->address, frame->code, unit, .skips_breakpoints = true,
                                .ends_step = true};
        return look_for_return(control, frame, unit) && ends_thread(control, frame);
    }
    bool is_late = frame->is_ahead && unit == before - 1;
    frame->is_ahead &= is_late || unit == frame->recorded;
    if (is_late || unit == frame->recorded || unit == before || unit < 0 ||
        unit >= bytecode->count) {
        frame->recorded = unit;
        return false;
    }
    bool is_reported;
    if (frame->runs_pair) {
        // The second of a pair left no record, so it is seen only now. `unit` then waits its turn.
        frame->runs_pair = false;
        frame->last = ++before;
        is_reported = bytecode_reports(bytecode, before - 1, before);
        if (!is_reported)
            return look(control, ret);
    } else if (is_only_a_mark(frame, unit) || !bytecode->units[unit].kind) {
        frame->last = frame->will_rewind ? unit : before;
        frame->will_rewind = false;
        frame->recorded = unit;
        return false;
    } else {
        start_unit(py, frame, frame->recorded = unit);
        is_reported = bytecode_reports(bytecode, before, unit);
    }
    *ret = (struct arrival){.frame = frame->address,
                            .code = frame->code,
                            .unit = frame->last,
                            .starts_call = bytecode_starts_call(bytecode, before, frame->last),
                            .skips_breakpoints = !is_reported,
                            .ends_step = true};
    bool is_within = control->step.ends_within_line && bytecode->units[frame->last].line;
    ret->ends_step = ((is_reported || is_within) && arrival_is_far_enough(control, ret)) ||
                     ends_thread(control, frame);
    return ret->ends_step || is_reported;
}

bool tracer_look(struct control *control, struct arrival *ret)
{
    bool has_arrived = look(control, ret);
    leave_if_returning(control);
    return has_arrived;
}

bool tracer_note(struct control *control, const struct arrival *arrival)
{
    struct traced_frame *frame = follow(control);
    if (!frame || frame->address != arrival->frame || is_finishing(control))
        return false;
    bool is_second = frame->runs_pair && arrival->unit == frame->last + 1;
    start_unit(&control->inferior.py, frame, arrival->unit);
    frame->runs_pair &= !is_second;
    leave_if_returning(control);
    return arrival_is_far_enough(control, arrival);
}
