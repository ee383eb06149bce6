#include "unwinder/faults/guard_traces.h"

#include "unwinder/frames/describe.h"
#include "unwinder/frames/plumbing.h"
#include "unwinder/frames/python_frames.h"
#include "unwinder/image/cfi.h"

enum { MAX_NATIVE_FRAMES = GUARD_TRACE_BYTES / 8 };

/** Fails where Python frames or unknown code begin. */
static bool add_native(struct capture *capture, struct thread *thread,
                       const struct registers *registers)
{
    uint64_t instruction = registers->value[REGISTER_PC] - 1;
    struct module *module = modules_at(capture->modules, instruction);
    if (!module || instruction - capture->eval_loop.address < capture->eval_loop.size)
        return false;
    *vector_push(capture->arena, &thread->native.frames) = (struct native_frame){
        .registers = *registers, .instruction = instruction, .module = module};
    return true;
}

/** The rules are followed in the copy, so a register that points into the stack is moved there. */
static void unwind_copy(struct capture *capture, const struct guard_trace *trace, uint64_t copy,
                        struct thread *thread)
{
    struct registers registers = {0}, caller;
    registers_set(&registers, REGISTER_PC, target_strip_signature(capture->target, trace->pc));
    registers_set(&registers, REGISTER_SP, copy);
    registers_set(&registers, REGISTER_FP, trace->frame_pointer);
    for (;
         thread->native.frames.count < MAX_NATIVE_FRAMES && add_native(capture, thread, &registers);
         registers = caller) {
        for (int i = 0; i < REGISTER_COUNT; i++)
            if (registers.value[i] - trace->sp < trace->stack_size)
                registers.value[i] += copy - trace->sp;
        const struct native_frame *frame = vector_end(&thread->native.frames) - 1;
        const struct cfi_row *row = cfi_row_at(frame->module, frame->instruction);
        uint64_t cfa;
        if (!row || !cfi_step(capture->target, row, &registers, &cfa, &caller) ||
            cfa - copy > trace->stack_size || !registers_have(&caller, REGISTER_PC))
            break;
    }
}

/** A code object that is not pinned may be another, in the place of one that was freed. */
static const struct code *pinned_code(struct cpython *py, uint64_t address)
{
    return cpython_small_field(py, address, py->free_threaded ? GUARD_SHARED_COUNT_OFFSET : 0, 4) >=
                   GUARD_PIN / 2
               ? code_at(py, address)
               : NULL;
}

static const struct stack *describe(struct capture *capture, struct thread *thread,
                                    const struct guard_frame *frames, size_t count)
{
    struct cpython *py = &capture->python;
    const struct code *code;
    for (size_t i = 0;
         i < count && py->state >= CPYTHON_IDLE && (code = pinned_code(py, frames[i].code)); i++)
        *vector_push(capture->arena, &thread->python.frames) =
            (struct python_frame){.code = code,
                                  .offset = frames[i].offset,
                                  .line = code_line(py, code, frames[i].offset)};
    vector_each (native, &thread->native.frames)
        *vector_push(capture->arena, &thread->stack.frames) = describe_frame(capture, native);
    python_frames_add(capture, &thread->python, false, &thread->stack);
    plumbing_mark(capture, thread);
    describe_lines(capture, thread, LINES_OF_JIT_CODE);
    describe_lines(capture, thread, LINES_OF_FILES);
    return thread->stack.frames.count ? &thread->stack : NULL;
}

const struct stack *guard_traces_read(struct capture *capture, uint64_t address)
{
    struct guard_trace trace;
    if (!target_read(capture->target, address, &trace, sizeof(trace)) ||
        trace.stack_size > sizeof(trace.stack))
        return NULL;
    struct thread *thread = arena_alloc(capture->arena, sizeof(*thread));
    unwind_copy(capture, &trace, address + offsetof(struct guard_trace, stack), thread);
    return describe(capture, thread, trace.frames, GUARD_TRACE_FRAMES);
}

const struct stack *guard_traces_of_frames(struct capture *capture, uint64_t pc,
                                           const struct guard_frame *frames, size_t count)
{
    struct thread *thread = arena_alloc(capture->arena, sizeof(*thread));
    struct registers registers = {0};
    registers_set(&registers, REGISTER_PC, target_strip_signature(capture->target, pc));
    add_native(capture, thread, &registers);
    return describe(capture, thread, frames, count);
}
