#include "debugger/control/watch/tracer.h"

#include <string.h>

#include "debugger/control/breakpoints/notices.h"

enum { REFERENCE_TAG_BITS = 3, MAX_ENTRY_FRAMES = 16, GENERATOR_FLAGS = 0x20 | 0x80 | 0x200 };

struct traced_frame {
    uint64_t address; // 0 if there is none
    const struct known_code *code;
    int recorded;     // the unit that it held when last seen
    int last;         // the unit that has last been started
    bool runs_pair;   // that one also runs the next
    bool will_rewind; // that one puts an earlier unit in the record
};

/** The last two are generators that the step has left, and in which it ends if they are resumed. */
enum { OWN, CALLER, FIRST_SUSPENDED };

static struct traced_frame traced[DEBUG_REGISTERS];

static uint64_t code_of(struct cpython *py, uint64_t frame)
{
    return cpython_field(py, frame, py->at.frame_code) & ~(uint64_t)REFERENCE_TAG_BITS;
}

static void start_unit(struct cpython *py, struct traced_frame *frame, int unit)
{
    const struct bytecode *bytecode = frame->code->bytecode;
    enum opcode_kind kind = bytecode_present_kind(py, bytecode, unit);
    frame->last = unit;
    frame->runs_pair = kind == OPCODE_PAIR;
    frame->will_rewind = kind == OPCODE_RERAISE && bytecode->units[unit].argument;
}

/** The frame at `address` or, if the interpreter has put that in for itself, the next one out. */
static struct traced_frame trace(struct control *control, uint64_t address)
{
    struct cpython *py = &control->inferior.py;
    for (int i = 0; address && i < MAX_ENTRY_FRAMES; i++) {
        const struct known_code *code =
            frames_is_entry(py, address)
                ? NULL
                : known_code_at(&control->sites.codes, py, code_of(py, address));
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
    return trace(control, cpython_field(py, frame, py->at.frame_previous));
}

static bool is_generator(struct cpython *py, const struct traced_frame *frame)
{
    return frame->address &&
           cpython_small_field(py, frame->code->address, py->at.code_flags, 4) & GENERATOR_FLAGS;
}

static bool has_frame_records(const struct cpython *py)
{
    return py->at.thread_cframe != LAYOUT_ABSENT;
}

int tracer_begin(struct control *control, const struct python_stack *stack)
{
    struct inferior *inferior = &control->inferior;
    struct cpython *py = &inferior->py;
    const struct traced_frame before = traced[OWN];
    memset(traced, 0, sizeof(traced));
    traced[OWN] =
        trace(control, stack->frames.items[stack->frames.count - control->step.depth].address);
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
    return 1 + !!traced[CALLER].address + is_generator(py, &traced[OWN]);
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
    for (size_t i = 0; i < COUNT_OF(traced) && count < DEBUG_REGISTERS; i++)
        if (traced[i].address)
            ret[count++] = traced[i].address + py->at.frame_instruction;
    // If a unit is waiting its turn, we must look again as soon as the thread has found its way
    // back.
    struct inferior *inferior = &control->inferior;
    struct parked parked;
    if (traced[OWN].address &&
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
        struct traced_frame next = trace(control, innermost);
        traced[OWN] = next.address == traced[OWN].address && next.code == traced[OWN].code
                          ? traced[OWN]
                          : next;
    }
    if (is_running(py, &traced[CALLER], innermost)) {
        if (is_generator(py, &traced[OWN])) {
            traced[FIRST_SUSPENDED + 1] = traced[FIRST_SUSPENDED];
            traced[FIRST_SUSPENDED] = traced[OWN];
        }
        traced[OWN] = traced[CALLER];
        traced[CALLER] = trace_caller(control, innermost);
    }
    for (struct traced_frame *frame = traced; frame < traced + COUNT_OF(traced); frame++) {
        if (is_running(py, frame, innermost))
            return frame;
        if (frame >= traced + FIRST_SUSPENDED && frame->address &&
            code_of(py, frame->address) != frame->code->address)
            frame->address = 0;
    }
    return NULL;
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
    struct inferior *inferior = &control->inferior;
    if (inferior->thread.tid == inferior->target->pid ||
        bytecode_present_kind(&inferior->py, frame->code->bytecode, frame->last) != OPCODE_RETURN ||
        trace_caller(control, frame->address).address)
        return false;
    notices_say(control, NULL, "this thread has run its last Python line.");
    return true;
}

static void end_step_in(struct control *control, struct traced_frame *frame)
{
    // For a further step, as in `next 3`.
    if (frame == &traced[OWN])
        return;
    const struct traced_frame own = *frame;
    memset(traced, 0, sizeof(traced));
    traced[OWN] = own;
    traced[CALLER] = trace_caller(control, own.address);
}

bool tracer_look(struct control *control, struct arrival *ret)
{
    struct cpython *py = &control->inferior.py;
    struct traced_frame *frame = follow(control);
    if (!frame)
        return false;
    const struct bytecode *bytecode = frame->code->bytecode;
    int unit = inferior_last_unit(&control->inferior, frame->address, bytecode->address),
        before = frame->last;
    if (unit == frame->recorded || unit == before || unit < 0 || unit >= bytecode->count) {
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
            return tracer_look(control, ret);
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
    if (!is_reported && !ends_thread(control, frame))
        return false;
    end_step_in(control, frame);
    return true;
}

bool tracer_note(struct control *control, const struct arrival *arrival)
{
    struct traced_frame *frame = follow(control);
    if (!frame || frame->address != arrival->frame)
        return false;
    bool is_second = frame->runs_pair && arrival->unit == frame->last + 1;
    start_unit(&control->inferior.py, frame, arrival->unit);
    frame->runs_pair &= !is_second;
    end_step_in(control, frame);
    return true;
}
