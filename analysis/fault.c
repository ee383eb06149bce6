#include "analysis/fault.h"

#include <signal.h>
#include <string.h>

#include "analysis/gpu_kernels.h"
#include "analysis/place.h"
#include "unwinder/support/text.h"

enum { MAX_ALLOCATOR_DEPTH = 6 };

static const char heap_messages[] =
    "free()* malloc()* realloc()* calloc()* munmap_chunk()* mremap_chunk()* malloc_consolidate()* "
    "int_mallinfo()* double* corrupted* invalid* break* malloc.c:*";

static bool is_about_heap(const char *message)
{
    // Old ones begin "*** Error in `python': ", and new assertions "Fatal glibc error: ".
    const char *colon = strstr(message, ": ");
    return text_matches_any(message, heap_messages) ||
           (colon && text_matches_any(message, "Fatal*") && strstr(message, "malloc")) ||
           (colon && text_matches_any(colon + 2, heap_messages));
}

static enum address_problem problem_of(const struct fault *fault)
{
    const struct trap_evidence *trap = fault->trap;
    const struct bad_place *place = &trap->place;
    if (!place->is_canonical)
        return ADDRESS_NON_CANONICAL;
    if (trap->kind == TRAP_JUMP)
        return place->address < NULL_PAGES_SIZE ? ADDRESS_NEAR_NULL
               : place->is_mapped               ? ADDRESS_FORBIDDEN
                                                : ADDRESS_UNMAPPED;
    // The kernel gives the address of any access that fails for what is or is not mapped there.
    if (!fault->signal.has_address || (trap->is_misaligned && fault->signal.number == SIGBUS))
        return ADDRESS_MISALIGNED;
    if (fault->signal.number == SIGBUS)
        return ADDRESS_NOT_SUPPLIED;
    if (place->address < NULL_PAGES_SIZE)
        return ADDRESS_NEAR_NULL;
    if (place->is_below_stack)
        return ADDRESS_BELOW_STACK;
    if (!place->is_accessible)
        return place->is_mapped ? ADDRESS_NO_ACCESS : ADDRESS_UNMAPPED;
    bool writes = trap->kind == TRAP_ACCESS && trap->access.writes;
    return !place->is_writable && (writes || place->is_readable) ? ADDRESS_READ_ONLY
                                                                 : ADDRESS_FORBIDDEN;
}

static enum fault_cause cause_of_address(const struct fault *fault)
{
    switch (fault->problem) {
    case ADDRESS_NOT_SUPPLIED:
        return CAUSE_BUS_ERROR;
    case ADDRESS_NEAR_NULL:
        return fault->trap->kind == TRAP_JUMP ? CAUSE_NULL_CALL : CAUSE_NULL_DEREFERENCE;
    case ADDRESS_BELOW_STACK:
        return CAUSE_STACK_OVERFLOW;
    default:
        return CAUSE_BAD_ADDRESS;
    }
}

static bool is_inside_allocator(const struct fault *fault)
{
    int depth = 0;
    for (const struct frame *frame = fault->frame;
         frame < vector_end(&fault->stack->frames) && depth < MAX_ALLOCATOR_DEPTH &&
         frame->is_in_image && text_matches_any(text_basename(frame->module), "libc.* libc-*");
         depth += !frame++->inlined)
        if (frame->function &&
            text_matches_any(frame->function, "malloc free cfree calloc realloc posix_memalign "
                                              "memalign aligned_alloc _int_malloc _int_free*"))
            return true;
    return false;
}

static void weigh_trap(struct fault *fault)
{
    const struct trap_evidence *trap = fault->trap;
    if (trap->kind == TRAP_ARITHMETIC) {
        fault->cause = CAUSE_ARITHMETIC;
    } else if (trap->kind == TRAP_ILLEGAL) {
        fault->cause = CAUSE_ILLEGAL_INSTRUCTION;
    } else if (trap->kind == TRAP_VECTOR_ACCESS && !fault->signal.has_address) {
        fault->cause = CAUSE_BAD_ADDRESS;
    } else if (trap->kind == TRAP_UNKNOWN_ACCESS && !fault->signal.has_address) {
        fault->cause = trap->place.is_below_stack ? CAUSE_STACK_OVERFLOW : CAUSE_UNKNOWN;
    } else {
        fault->problem = problem_of(fault);
        fault->cause = cause_of_address(fault);
        fault->signal.has_address = true;
        fault->signal.address = trap->place.address;
    }
    if (fault->cause <= CAUSE_BAD_ADDRESS && fault->signal.number == SIGSEGV &&
        is_inside_allocator(fault))
        fault->cause = CAUSE_HEAP_CORRUPTION;
}

static void weigh_abort(struct fault *fault)
{
    const struct abort_evidence *abort = fault->abort;
    fault->exception = abort->exception_type;
    fault->message = abort->glibc_message  ? abort->glibc_message
                     : abort->is_terminate ? abort->exception_text
                                           : abort->fatal_text;
    if (!abort->is_thread_exit && abort->glibc_message && is_about_heap(abort->glibc_message))
        fault->cause = CAUSE_HEAP_CORRUPTION;
}

static void weigh_particulars(const struct evidence *evidence, struct fault *fault)
{
    static const enum fault_cause misuses[] = {
        [MISUSE_GUARD_PAGE] = CAUSE_OUT_OF_BOUNDS,  [MISUSE_DEAD_CANARY] = CAUSE_OUT_OF_BOUNDS,
        [MISUSE_BAD_INDEX] = CAUSE_OUT_OF_BOUNDS,   [MISUSE_FREED_BLOCK] = CAUSE_USE_AFTER_FREE,
        [MISUSE_FREED_OBJECT] = CAUSE_FREED_OBJECT, [MISUSE_DOUBLE_FREE] = CAUSE_DOUBLE_FREE,
        [MISUSE_INNER_FREE] = CAUSE_HEAP_CORRUPTION};
    static const enum fault_cause known[] = {[KNOWN_LIBRARY_CHANGED] = CAUSE_LIBRARY_CHANGED,
                                             [KNOWN_LIBRARY_UNLOADED] = CAUSE_LIBRARY_UNLOADED,
                                             [KNOWN_TRUNCATED_POINTER] = CAUSE_TRUNCATED_POINTER,
                                             [KNOWN_NO_GIL] = CAUSE_NO_GIL,
                                             [KNOWN_GPU_DUMP] = CAUSE_ABORT,
                                             [KNOWN_SHARED_WORK_QUEUE] = CAUSE_ABORT,
                                             [KNOWN_PYTHON_HEAP] = CAUSE_HEAP_CORRUPTION,
                                             [KNOWN_TYPELESS_OBJECT] = CAUSE_FREED_OBJECT};
    fault->is_guarded = evidence->is_guarded;
    fault->freeing = evidence->freeing;
    if (evidence->misuse.kind) {
        fault->misuse = &evidence->misuse;
        fault->cause = misuses[evidence->misuse.kind];
    } else if (evidence->known.kind) {
        fault->known = &evidence->known;
        fault->cause = evidence->known.is_uncertain ? fault->cause : known[evidence->known.kind];
    }
}

static enum signal_origin origin_of(const struct snapshot *snapshot)
{
    const struct fatal_signal *signal = &snapshot->evidence.signal;
    if (evidence_is_trap(signal))
        return ORIGIN_UNSEEN_TRAP;
    if (snapshot->evidence.was_raised_by_handler)
        return ORIGIN_HANDLER;
    if (signal->number == SIGXCPU && signal->code > 0)
        return ORIGIN_TIME_LIMIT;
    // The kernel sends this one in the process's name.
    if (signal->number == SIGXFSZ && signal->code == SI_USER && signal->sender == snapshot->pid)
        return ORIGIN_FILE_LIMIT_OR_SELF;
    if (signal->sender)
        return signal->sender == snapshot->pid ? ORIGIN_SELF : ORIGIN_OTHER_PROCESS;
    if (signal->number == SIGTRAP && signal->code > 0)
        return ORIGIN_TRAP_INSTRUCTION;
    return signal->number == SIGSYS && signal->code > 0 ? ORIGIN_SECCOMP : ORIGIN_UNKNOWN;
}

static void locate(struct fault *fault)
{
    const struct stack *launcher = fault->stack->launcher;
    fault->user_frame = place_of_user(fault->stack, fault->frame);
    if (!fault->user_frame && launcher)
        fault->user_frame = place_of_user(launcher, NULL);
    if (launcher)
        fault->python_caller = place_of_python_caller(launcher, NULL);
    else if (fault->user_frame && frame_is_native(fault->user_frame))
        fault->python_caller = place_of_python_caller(fault->stack, fault->user_frame);
    if (fault->python_caller == fault->user_frame)
        fault->python_caller = NULL;
}

static void find_arguments(struct fault *fault)
{
    const struct stack *stack = fault->stack->launcher ? fault->stack->launcher : fault->stack;
    const struct trap_evidence *trap = fault->trap;
    uint64_t base = trap->kind == TRAP_ACCESS || !fault->problem ? trap->access.base : 0;
    vector_each (frame, &stack->frames) {
        if (frame->kind == FRAME_PYTHON || fault->arguments)
            return;
        vector_each (argument, &frame->arguments) {
            fault->arguments = frame;
            if (base && argument->array_data == base && !fault->indexed_array)
                fault->indexed_array = argument;
        }
    }
}

static struct fault fault_of_gpu(const struct snapshot *snapshot, const struct stack *stack)
{
    const struct stack *launcher = stack->launcher;
    return (struct fault){
        .signal = {.number = snapshot->signal.number, .tid = launcher ? launcher->tid : 0},
        .cause = CAUSE_GPU_EXCEPTION,
        .stack = stack,
        .user_frame = gpu_kernels_place(stack),
        .python_caller = launcher ? place_of_python_caller(launcher, NULL) : NULL,
        .message = stack->gpu->detail,
        .exception = stack->gpu->exception};
}

bool fault_find(const struct snapshot *snapshot, struct fault *ret)
{
    const struct evidence *evidence = &snapshot->evidence;
    vector_each (stack, &snapshot->stacks) {
        if ((*stack)->kind == STACK_GPU && (*stack)->gpu->exception) {
            *ret = fault_of_gpu(snapshot, *stack);
            return true;
        }
    }
    *ret = (struct fault){.signal = evidence->signal,
                          .stack = evidence->stack,
                          .frame = evidence->frame,
                          .command = &snapshot->command};
    if (ret->frame && frame_is_native(ret->frame) && ret->signal.number == SIGABRT)
        ret->cause = CAUSE_ABORT;
    if (ret->frame && evidence->trap.kind) {
        ret->trap = &evidence->trap;
        weigh_trap(ret);
    } else if (evidence->abort.abort) {
        ret->abort = &evidence->abort;
        weigh_abort(ret);
    } else if ((ret->origin = origin_of(snapshot)) == ORIGIN_HANDLER) {
        ret->signal.sender = 0;
    }
    weigh_particulars(evidence, ret);
    if (ret->frame)
        locate(ret);
    if (ret->trap && ret->cause == CAUSE_BAD_ADDRESS)
        find_arguments(ret);
    return ret->signal.number;
}
