#include "analysis/fault.h"

#include <signal.h>
#include <string.h>

#include "analysis/place.h"
#include "unwinder/arch/arch.h"
#include "unwinder/cpython/repr_scalar.h"
#include "unwinder/image/cfi.h"
#include "unwinder/image/instructions.h"
#include "unwinder/support/text.h"

enum { MAX_ALLOCATOR_DEPTH = 6 };

const char *fault_cause_name(enum fault_cause cause)
{
    static const char *const names[] = {
        [CAUSE_UNKNOWN] = "unknown",
        [CAUSE_NULL_DEREFERENCE] = "null-dereference",
        [CAUSE_NULL_CALL] = "null-call",
        [CAUSE_BAD_ADDRESS] = "bad-address",
        [CAUSE_STACK_OVERFLOW] = "stack-overflow",
        [CAUSE_HEAP_CORRUPTION] = "heap-corruption",
        [CAUSE_ABORT] = "abort",
        [CAUSE_ILLEGAL_INSTRUCTION] = "illegal-instruction",
        [CAUSE_ARITHMETIC] = "arithmetic",
        [CAUSE_BUS_ERROR] = "bus-error",
        [CAUSE_GPU_EXCEPTION] = "gpu-exception",
    };
    return names[cause];
}

const char *fault_signal_name(struct arena *arena, int number)
{
    // The signals whose default action writes a core.
    static const char *const names[] = {
        [SIGQUIT] = "SIGQUIT", [SIGILL] = "SIGILL", [SIGTRAP] = "SIGTRAP", [SIGABRT] = "SIGABRT",
        [SIGBUS] = "SIGBUS",   [SIGFPE] = "SIGFPE", [SIGSEGV] = "SIGSEGV", [SIGXCPU] = "SIGXCPU",
        [SIGXFSZ] = "SIGXFSZ", [SIGSYS] = "SIGSYS",
    };
    if (number > 0 && (size_t)number < COUNT_OF(names) && names[number])
        return names[number];
    return arena_printf(arena, "signal %d", number);
}

/** A handler such as faulthandler's ends by sending a signal, with the trap still on the stack. */
static void find_original_trap(struct target *target, struct fault *fault)
{
    const struct frame *end = vector_end(&fault->thread->frames);
    vector_each (frame, &fault->thread->frames) {
        uint8_t context[ARCH_MAX_RECORD_SIZE];
        struct target_signal trap = {.tid = fault->signal.tid};
        if (frame + 1 == end || !frame->native || !frame->native->is_signal || !frame[1].native ||
            !target_read(target, frame->native->registers.value[REGISTER_SP], context,
                         target->arch->signal_context_size))
            continue;
        trap.number =
            target->arch->read_trap(cursor_over(context, target->arch->signal_context_size),
                                    &trap.has_address, &trap.address);
        if (trap.number == SIGSEGV && fault->signal.number == SIGBUS)
            trap.number = SIGBUS; // both come of a page fault
        trap.code = SI_KERNEL;
        // The kernel leaves the thread's last trap in the context of any later signal.
        if (trap.number && fault_confirm_trap(target, frame[1].native, &trap)) {
            fault->signal = trap;
            fault->frame = frame + 1;
            return;
        }
    }
}

static bool is_trap(const struct target_signal *signal)
{
    int number = signal->number;
    return signal->code > 0 &&
           (number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE);
}

/** Whether the frame was interrupted on its way back from sending the signal to its own process. */
static bool has_just_sent(struct target *target, const struct native_frame *frame, int number)
{
    const uint64_t *value = frame->registers.value;
    // kill(pid, number) or tgkill(pid, tid, number), which has returned 0.
    return instructions_follow_system_call(target, value[REGISTER_PC]) &&
           !value[target->arch->result_register] &&
           (int)value[target->arch->system_call_registers[0]] == target_inner_pid(target) &&
           ((int)value[target->arch->system_call_registers[1]] == number ||
            (int)value[target->arch->system_call_registers[2]] == number);
}

/** A handler such as faulthandler's raises its signal again, which hides the first sender. */
static bool was_raised_by_handler(struct target *target, const struct fault *fault)
{
    const struct native_frame *interrupted = NULL;
    if (!fault->thread || fault->signal.sender != target->pid)
        return false;
    const struct native_stack *stack = &fault->thread->native;
    for (size_t i = 0; i + 1 < stack->frames.count; i++)
        interrupted = stack->frames.items[i].is_signal ? &stack->frames.items[i + 1] : interrupted;
    return interrupted && !has_just_sent(target, interrupted, fault->signal.number);
}

static void explain_other_signal(struct target *target, struct fault *fault, struct buffer *out)
{
    struct target_signal *signal = &fault->signal;
    if (was_raised_by_handler(target, fault)) {
        signal->sender = 0;
        buffer_puts(out, "A signal handler raised this signal. The one that it was handling may "
                         "have come from another process: nothing records its sender");
    } else if (signal->number == SIGXCPU && signal->code > 0) {
        buffer_puts(out, "The limit on processor time was passed (ulimit -t)");
    } else if (signal->number == SIGXFSZ && signal->code == SI_USER &&
               signal->sender == target->pid) {
        // The kernel sends this one in the process's name.
        buffer_puts(out, "The limit on file size was passed (ulimit -f), unless the process sent "
                         "this signal itself");
    } else if (signal->sender && signal->sender != target->pid) {
        buffer_printf(out, "Process %d sent this signal; no instruction faulted", signal->sender);
    } else if (signal->sender) {
        buffer_puts(out, "The process sent itself this signal");
    } else if (signal->number == SIGTRAP && signal->code > 0) {
        buffer_puts(out, "A breakpoint or trap instruction was run");
    } else if (signal->number == SIGSYS && signal->code > 0) {
        buffer_puts(out, "A seccomp filter forbade a system call");
    } else {
        buffer_puts(out, "Nothing records where the signal came from");
    }
}

/** A debugger's own breakpoints and steps stop a thread with SIGTRAP too. */
static bool is_debuggers_trap(struct snapshot *snapshot, const struct thread *thread)
{
    struct target *target = snapshot->target;
    const struct target_signal *signal = &target->signal;
    if (signal->number != SIGTRAP || !target->is_debuggers_stop || signal->code == SI_TKILL)
        return false;
    if (signal->code != SI_KERNEL || !thread || !thread->native.frames.count)
        return true;
    // The program's own instruction is still there, behind pc. Between functions it is padding.
    const struct native_frame *frame = thread->native.frames.items;
    uint64_t pc = frame->instruction, start, size;
    struct instruction trap;
    return !instructions_decode(target, pc - target->arch->breakpoint_size, &trap) ||
           trap.kind != INSTRUCTION_TRAP || trap.size != target->arch->breakpoint_size ||
           (frame->module && cfi_function_at(frame->module, pc, &start, &size) && start == pc);
}

static bool is_inside_allocator(const struct fault *fault)
{
    const struct frame *end = vector_end(&fault->thread->frames);
    for (const struct frame *frame = fault->frame;
         frame < end && frame->native &&
         frame->native - fault->frame->native < MAX_ALLOCATOR_DEPTH &&
         text_matches_any(module_name(frame->native->module), "libc.* libc-*");
         frame++)
        if (frame->function &&
            text_matches_any(frame->function, "malloc free cfree calloc realloc posix_memalign "
                                              "memalign aligned_alloc _int_malloc _int_free*"))
            return true;
    return false;
}

static void say(struct arena *arena, struct fault *fault, struct buffer *sentence)
{
    if (sentence->size)
        *vector_push(arena, &fault->sentences) = arena_printf(arena, "%s.", sentence->data);
    buffer_truncate(sentence, 0);
}

static void locate(struct fault *fault, struct buffer *out)
{
    const struct thread *thread = fault->thread, *launcher = thread->launcher;
    const struct frame *frame = place_of_user(thread, fault->frame), *caller = NULL;
    if (!frame && launcher)
        frame = place_of_user(launcher, NULL);
    fault->user_frame = frame;
    if (!frame)
        return;
    buffer_puts(out, "In ");
    place_append(frame, out);
    if (launcher)
        caller = place_of_python_caller(launcher, NULL);
    else if (frame->kind == FRAME_NUMBA)
        caller = place_of_python_caller(thread, frame);
    if (!caller || caller == frame)
        return;
    if (launcher)
        buffer_printf(out, ", launched by thread %d from ", launcher->os.tid);
    else
        buffer_puts(out, ", called from ");
    place_append(caller, out);
}

/** The array that the faulting instruction was indexing or, failing that, all that were passed. */
static void name_arrays(struct snapshot *snapshot, const struct fault *fault, struct buffer *out)
{
    const struct thread *thread = fault->thread->launcher ? fault->thread->launcher : fault->thread;
    vector_each (frame, &thread->frames) {
        if (frame->kind == FRAME_PYTHON)
            return;
        vector_each (argument, &frame->arguments) {
            if (fault->base &&
                repr_array_data(&snapshot->python, argument->object) == fault->base) {
                buffer_printf(out, "The base is the data of the argument %s = %s", argument->name,
                              argument->text);
                return;
            }
        }
        vector_each (argument, &frame->arguments)
            buffer_printf(out, "%s%s = %s", out->size ? ", " : "Python passed ", argument->name,
                          argument->text);
        if (out->size)
            return;
    }
}

static const char *advise(const struct fault *fault)
{
    if (fault->cause == CAUSE_HEAP_CORRUPTION)
        return "The bad write or free came earlier than this stack. To catch it, run with "
               "NUMBA_BOUNDSCHECK=1 for Numba code, or under valgrind with PYTHONMALLOC=malloc";
    if (fault->cause == CAUSE_BAD_ADDRESS && fault->frame->kind == FRAME_NUMBA)
        return fault->frame->numba->is_prange
                   ? "To catch a bad index, run with NUMBA_BOUNDSCHECK=1 and parallel=False"
                   : "To catch a bad index, run with NUMBA_BOUNDSCHECK=1";
    return NULL;
}

static void explain_signal(struct snapshot *snapshot, struct fault *fault, struct buffer *out)
{
    bool has_code = fault->frame && fault->frame->native;
    if (has_code && !is_trap(&fault->signal) &&
        (!fault->signal.sender || fault->signal.sender == snapshot->target->pid))
        find_original_trap(snapshot->target, fault);
    if (has_code && is_trap(&fault->signal)) {
        fault_explain_trap(snapshot, fault, out);
        if (fault->cause <= CAUSE_BAD_ADDRESS && fault->signal.number == SIGSEGV &&
            is_inside_allocator(fault)) {
            fault->cause = CAUSE_HEAP_CORRUPTION;
            buffer_puts(out, ", inside the allocator: the heap is damaged, or the pointer was not "
                             "from malloc");
        }
    } else if (has_code && fault->signal.number == SIGABRT) {
        fault_explain_abort(snapshot, fault, out);
    } else if (is_trap(&fault->signal)) {
        buffer_puts(out, "The thread's registers are missing, so the instruction is not known");
    }
    if (!out->size)
        explain_other_signal(snapshot->target, fault, out);
}

const struct fault *fault_explain(struct snapshot *snapshot)
{
    struct arena *arena = &snapshot->target->arena;
    bool is_gpus = snapshot->gpu_threads.count && snapshot->gpu_threads.items[0].gpu->exception;
    if (!snapshot->target->signal.number && !is_gpus)
        return NULL;
    struct fault *fault = arena_alloc(arena, sizeof(*fault));
    fault->signal = snapshot->target->signal;
    if (is_gpus) {
        fault_explain_gpu(snapshot, fault);
        return fault;
    }
    vector_each (thread, &snapshot->threads)
        if (!fault->thread && thread->os.tid == fault->signal.tid)
            fault->thread = thread;
    if (is_debuggers_trap(snapshot, fault->thread))
        return NULL;
    fault->frame =
        fault->thread && fault->thread->frames.count ? fault->thread->frames.items : NULL;

    AUTO_BUFFER struct buffer sentence = {0};
    explain_signal(snapshot, fault, &sentence);
    say(arena, fault, &sentence);
    if (!fault->frame)
        return fault;
    locate(fault, &sentence);
    say(arena, fault, &sentence);
    if (fault->cause == CAUSE_BAD_ADDRESS)
        name_arrays(snapshot, fault, &sentence);
    say(arena, fault, &sentence);
    const char *advice = advise(fault);
    buffer_puts(&sentence, advice ? advice : "");
    say(arena, fault, &sentence);
    return fault;
}
