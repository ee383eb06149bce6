#include "unwinder/image/stack.h"

#include <inttypes.h>
#include <string.h>

#include "unwinder/image/cfi.h"
#include "unwinder/image/recover.h"
#include "unwinder/image/symbols.h"
#include "unwinder/support/text.h"

enum { MAX_SIGNAL_FRAMES = 10000, MAX_INFERRED_FRAMES = 1000 };

struct walk {
    struct modules *modules;
    int tid;
    int signal_frames, inferred_frames;
};

static void warn_not_stopped(struct walk *walk, const struct native_frame *frame)
{
    target_warn(walk->modules->target,
                "thread %d was not stopped, so the caller of 0x%" PRIx64
                " is inferred from the stack, and may be wrong",
                walk->tid, frame->registers.value[REGISTER_PC]);
}

/** `row` is NULL, or else needs a register that is not known. */
static bool recover(struct walk *walk, const struct cfi_row *row, struct native_frame *frame,
                    struct registers *caller)
{
    frame->lacks_cfi = true;
    enum recovery recovery = recover_caller(walk->modules, &frame->registers, caller);
    if (recovery == RECOVERY_FAILED)
        return false;
    if (recovery == RECOVERY_INFERRED && row &&
        frame->instruction == frame->registers.value[REGISTER_PC]) {
        warn_not_stopped(walk, frame);
    } else if (recovery == RECOVERY_INFERRED) {
        if (++walk->inferred_frames > MAX_INFERRED_FRAMES)
            return false;
        target_warn(walk->modules->target,
                    "thread %d: the code at 0x%" PRIx64
                    "%s%s has no unwind information; its caller is inferred from the stack, and "
                    "may be wrong",
                    walk->tid, frame->registers.value[REGISTER_PC],
                    *module_name(frame->module) ? " in " : "", module_name(frame->module));
    }
    frame->cfa = caller->value[REGISTER_SP];
    return true;
}

static bool step_by_cfi(struct walk *walk, const struct cfi_row *row, struct native_frame *frame,
                        struct registers *caller)
{
    struct target *target = walk->modules->target;
    if (row->rules[REGISTER_PC].kind == CFI_LINKED &&
        !registers_have(&frame->registers, target->arch->link_register) &&
        !recover_link(walk->modules, frame->module, row, &frame->registers))
        return recover(walk, row, frame, caller);
    if (cfi_step(target, row, &frame->registers, &frame->cfa, caller))
        return true;
    if (registers_have(&frame->registers, row->cfa_register >= 0 ? row->cfa_register : REGISTER_FP))
        return false;
    enum recovery recovery =
        recover_frame_base(walk->modules, frame->module, row, &frame->registers);
    if (recovery == RECOVERY_INFERRED)
        warn_not_stopped(walk, frame);
    return recovery != RECOVERY_FAILED &&
           cfi_step(target, row, &frame->registers, &frame->cfa, caller);
}

/** Stacks grow down, but a signal handler may run on another one. */
static bool leads_outwards(struct walk *walk, const struct native_frame *frame,
                           const struct registers *caller)
{
    if (!registers_have(caller, REGISTER_PC))
        return false;
    if (frame->is_signal)
        return ++walk->signal_frames < MAX_SIGNAL_FRAMES;
    // A function that keeps its return address in a register may have a frame of no size.
    // So may one that keeps it in its caller's frame, as libffi's call does on AArch64.
    const struct registers *own = &frame->registers;
    bool may_be_empty =
        frame->instruction == own->value[REGISTER_PC] ||
        (frame->return_place >= frame->cfa && caller->value[REGISTER_FP] > own->value[REGISTER_FP]);
    return caller->value[REGISTER_SP] + may_be_empty > own->value[REGISTER_SP] &&
           target_mapping(walk->modules->target, caller->value[REGISTER_PC]);
}

/** Where the code that a handler returns to has no unwind rules, it is known by its bytes. */
static bool step_by_signal_code(struct target *target, struct native_frame *frame,
                                struct registers *caller)
{
    const struct arch *arch = target->arch;
    uint64_t pc = frame->registers.value[REGISTER_PC], sp = frame->registers.value[REGISTER_SP];
    uint8_t set[ARCH_MAX_RECORD_SIZE];
    if (!(target_has_code(target, pc, arch->signal_return_code) ||
          target_has_code(target, pc - arch->instruction_alignment, arch->signal_return_code)) ||
        !target_read(target, sp + arch->signal_registers_offset, set, arch->kernel_registers_size))
        return false;
    arch_unpack_registers(arch, cursor_over(set, sizeof(set)), caller);
    frame->is_signal = true;
    frame->instruction = pc;
    frame->cfa = caller->value[REGISTER_SP];
    return true;
}

static void note_return(struct target *target, const struct cfi_row *row,
                        struct native_frame *frame)
{
    const struct cfi_rule *rule = &row->rules[REGISTER_PC];
    if (rule->kind == CFI_SAVED)
        frame->return_place = frame->cfa + rule->offset;
    if (!target->arch->signs_returns)
        return;
    uint64_t address = rule->kind == CFI_LINKED
                           ? frame->registers.value[target->arch->link_register]
                           : target_pointer(target, frame->return_place);
    frame->is_signed = address != target_strip_signature(target, address);
}

/** A greenlet's stack ends where it was started. What lies beyond is other greenlets', or stale. */
static bool starts_greenlet(const struct native_frame *frame, const struct native_frame *callee)
{
    struct symbol function;
    // The greenlet that starts another passes through g_initialstub() too, but stays in the module.
    return frame->module != callee->module &&
           text_matches_any(module_name(frame->module), "_greenlet.* greenlet.*") &&
           symbols_at(frame->module, frame->instruction, &function) &&
           (strstr(function.name, "inner_bootstrap") || strstr(function.name, "g_initialstub"));
}

enum step { STEP_ON, STEP_AT_FIRST_FRAME, STEP_LOST };

static enum step step(struct walk *walk, const struct registers *registers, bool is_interrupted,
                      struct native_frame *frame, struct registers *caller)
{
    struct target *target = walk->modules->target;
    *frame = (struct native_frame){.registers = *registers,
                                   .instruction = registers->value[REGISTER_PC] - !is_interrupted};
    frame->module = modules_at(walk->modules, frame->instruction);
    const struct cfi_row *row = cfi_row_at(frame->module, frame->instruction);
    // An old C library's _start has no CFI to say that it is the first frame.
    if (!row && frame->instruction - target->entry < target->arch->start_function_size)
        return STEP_AT_FIRST_FRAME;
    // An old kernel has rules for that code, which give only two of the registers.
    if ((!row || row->is_signal) && step_by_signal_code(target, frame, caller))
        return leads_outwards(walk, frame, caller) ? STEP_ON : STEP_LOST;
    frame->is_signal = row && row->is_signal;
    bool stepped = row ? step_by_cfi(walk, row, frame, caller) : recover(walk, NULL, frame, caller);
    if (row && row->rules[REGISTER_PC].kind == CFI_UNDEFINED)
        return STEP_AT_FIRST_FRAME;
    if (row && stepped && !frame->lacks_cfi)
        note_return(target, row, frame);
    return stepped && leads_outwards(walk, frame, caller) ? STEP_ON : STEP_LOST;
}

bool stack_find_caller(struct modules *modules, const struct registers *registers,
                       bool is_interrupted, struct native_frame *ret, struct registers *caller)
{
    return step(&(struct walk){.modules = modules}, registers, is_interrupted, ret, caller) ==
           STEP_ON;
}

void stack_unwind(struct modules *modules, const struct target_thread *thread, struct arena *arena,
                  struct native_stack *ret)
{
    struct target *target = modules->target;
    struct walk walk = {.modules = modules, .tid = thread->tid};
    struct registers registers = thread->registers;
    if (!registers_have(&registers, REGISTER_PC))
        return;
    for (bool is_interrupted = true; ret->frames.count < STACK_MAX_FRAMES;) {
        struct native_frame *frame = vector_push(arena, &ret->frames);
        enum step result = step(&walk, &registers, is_interrupted, frame, &registers);
        if (ret->frames.count > 1 && starts_greenlet(frame, frame - 1))
            result = STEP_AT_FIRST_FRAME;
        ret->complete = result == STEP_AT_FIRST_FRAME;
        if (result == STEP_LOST)
            target_warn(target,
                        "thread %d: the native stack cannot be followed past 0x%" PRIx64 "%s%s",
                        thread->tid, frame->registers.value[REGISTER_PC],
                        *module_name(frame->module) ? " in " : "", module_name(frame->module));
        if (result != STEP_ON || !target_count_frame(target, ret->frames.count))
            return;
        is_interrupted = frame->is_signal;
    }
    target_warn(target, "thread %d: only the innermost %d native frames are read", thread->tid,
                STACK_MAX_FRAMES);
}

bool stack_frame_holds(const struct native_frame *frame, uint64_t address)
{
    return !frame->is_signal && address >= frame->registers.value[REGISTER_SP] &&
           address < frame->cfa;
}

bool stack_next_word(struct target *target, const struct native_frame *frame, size_t *at,
                     uint64_t *ret)
{
    const size_t max_words = 8192;
    while (*at < REGISTER_COUNT && !registers_have(&frame->registers, *at))
        ++*at;
    if (*at < REGISTER_COUNT) {
        *ret = frame->registers.value[(*at)++];
        return true;
    }
    uint64_t address = frame->registers.value[REGISTER_SP] + 8 * ((*at)++ - REGISTER_COUNT);
    return *at < max_words && stack_frame_holds(frame, address) &&
           target_read_integer(target, address, 8, ret);
}
