#include "debugger/control/breakpoints/returned.h"

#include <sys/param.h>

#include "debugger/control/breakpoints/notices.h"
#include "unwinder/cpython/object.h"
#include "unwinder/cpython/repr/repr.h"
#include "unwinder/cpython/with_blocks.h"

enum { MAX_SLOTS = 256 };

static struct {
    int serial; // of the step
    int unit;
    uint64_t first, count, slots[MAX_SLOTS];
} call;

static void show(struct control *control, const char *heading, uint64_t object)
{
    struct cpython *py = &control->inferior.py;
    if (!object_type_of(py, object))
        return;
    AUTO_BUFFER struct buffer line = {0};
    buffer_puts(&line, heading);
    repr_append(py, object, &repr_variable, &line);
    buffer_putc(&line, '\n');
    notices_print(control, line.data);
}

void returned_by_frame(struct control *control, uint64_t object)
{
    struct step *step = &control->step;
    if (step->kind != STEP_OUT || step->ends_within_line)
        return;
    step->ends_within_line = true;
    step->least_line = 0;
    show(control, "Value returned is ", object);
}

uint64_t returned_find(struct cpython *py, uint64_t frame, const struct bytecode *bytecode,
                       int unit)
{
    struct python_frame read;
    uint64_t first, count, index = bytecode->units[unit].argument;
    if (!frames_read_one(py, frame, &read))
        return 0;
    if (bytecode->units[unit].kind == OPCODE_RETURN) {
        // The compiler leaves nothing else there.
        with_blocks_kept_slots(py, &read, &first);
        return with_blocks_slot(py, first, 0);
    }
    for (int shift = 8; shift < 32 && unit-- && bytecode->units[unit].kind == OPCODE_PREFIX;
         shift += 8)
        index |= (uint64_t)bytecode->units[unit].argument << shift;
    return object_items(py, cpython_field(py, read.code->address, py->at.code_constants), &first,
                        &count) &&
                   index < count
               ? target_pointer(py->target, first + 8 * index)
               : 0;
}

void returned_await_call(struct control *control, const struct python_frame *caller)
{
    struct cpython *py = &control->inferior.py;
    call.serial = control->step.serial;
    call.unit = (int)(caller->offset / 2);
    call.count =
        MIN(cpython_small_field(py, caller->code->address, py->at.code_stack_size, 4), MAX_SLOTS);
    with_blocks_kept_slots(py, caller, &call.first);
    for (uint64_t i = 0; i < call.count; i++)
        call.slots[i] = with_blocks_slot(py, call.first, i);
}

/** Only a call's result is sure to be new to its slot. 3.11 may split a call in two. */
static bool follows_call(const struct arrival *arrival)
{
    const struct code_unit *units = arrival->code->bytecode->units;
    int unit = arrival->unit - 1;
    if (arrival->call_size)
        return arrival->unit - arrival->call_size <= call.unit;
    while (unit > 0 &&
           (!units[unit].kind || (bytecode_is_call(units[unit].kind) && unit > call.unit)))
        unit--;
    return unit >= 0 && unit <= call.unit && bytecode_is_call(units[unit].kind);
}

void returned_by_call(struct control *control, const struct arrival *arrival)
{
    const struct step *step = &control->step;
    if (call.serial != step->serial || !step->ends_within_line || arrival->frame != step->frame ||
        !arrival->code || arrival->unit <= call.unit || !follows_call(arrival))
        return;
    for (uint64_t i = 0; i < call.count; i++) {
        uint64_t object = with_blocks_slot(&control->inferior.py, call.first, i);
        if (object != call.slots[i]) {
            show(control, "The call gave ", object);
            return;
        }
    }
}
