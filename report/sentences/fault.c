#include "report/sentences/fault.h"

#include <inttypes.h>

#include "analysis/place.h"
#include "report/sentences/gpu.h"
#include "report/sentences/misuse.h"
#include "report/sentences/phrases.h"
#include "report/sentences/trap.h"
#include "unwinder/support/text.h"

static const struct gpu_thread *gpu_of(const struct fault *fault)
{
    return fault->stack ? fault->stack->gpu : NULL;
}

void fault_tell_headline(const struct fault *fault, struct buffer *out)
{
    const struct fatal_signal *signal = &fault->signal;
    const struct gpu_thread *gpu = gpu_of(fault);
    AUTO_ARENA struct arena arena = {0};
    if (gpu)
        buffer_printf(out, "%s on GPU %" PRIu32, gpu->exception, gpu->device);
    else
        buffer_printf(out, "%s in thread %d", phrases_signal_name(&arena, signal->number),
                      signal->tid);
    if (gpu && gpu->device_name)
        buffer_printf(out, " (%s)", gpu->device_name);
    if (signal->has_address)
        buffer_printf(out, ", at address 0x%" PRIx64, signal->address);
    if (fault->cause != CAUSE_UNKNOWN)
        buffer_printf(out, ": %s", phrases_cause_name(fault->cause));
}

static void append_caller(const char *preposition, const struct frame *caller, struct buffer *out)
{
    if (caller && caller->function)
        buffer_printf(out, "%s %s", preposition, caller->function);
    if (caller && caller->module)
        buffer_printf(out, " in %s", text_basename(caller->module));
}

static void tell_abort(const struct fault *fault, struct buffer *out)
{
    const struct abort_evidence *abort = fault->abort;
    const char *message = fault->message;
    if (abort->is_thread_exit) {
        buffer_puts(out,
                    "A daemon thread asked for the GIL while the interpreter was shutting down. "
                    "CPython ended the thread, and unwinding it aborted in C++ code");
        append_caller(", in or under", abort->exit_victim, out);
        buffer_puts(out, ". Stop and join the thread before the program exits");
    } else if (abort->glibc_message) {
        buffer_printf(out, "%s: \"%s\"",
                      fault->cause == CAUSE_HEAP_CORRUPTION ? "glibc found the heap corrupt"
                      : strstr(message, "Assertion")        ? "An assertion failed"
                                                            : "glibc aborted",
                      message);
    } else if (fault->exception) {
        buffer_printf(out, "An uncaught C++ exception of type %s%s%s", fault->exception,
                      message ? ": " : "", message ? message : "");
    } else if (abort->is_terminate) {
        buffer_puts(out, "C++'s std::terminate() was called, and no exception was found");
    } else if (abort->is_fatal_error) {
        buffer_printf(out, "Fatal Python error: %s",
                      message ? message : "its text is on the program's stderr");
    } else {
        buffer_puts(out, "abort() was called");
        append_caller(" by", abort->caller, out);
    }
}

static void tell_cause(const struct fault *fault, struct buffer *out)
{
    static const char *const origins[] = {
        [ORIGIN_UNKNOWN] = "Nothing records where the signal came from",
        [ORIGIN_UNSEEN_TRAP] =
            "The thread's registers are missing, so the instruction is not known",
        [ORIGIN_HANDLER] = "A signal handler raised this signal. The one that it was handling may "
                           "have come from another process: nothing records its sender",
        [ORIGIN_TIME_LIMIT] = "The limit on processor time was passed (ulimit -t)",
        [ORIGIN_FILE_LIMIT_OR_SELF] = "The limit on file size was passed (ulimit -f), unless the "
                                      "process sent this signal itself",
        [ORIGIN_SELF] = "The process sent itself this signal",
        [ORIGIN_TRAP_INSTRUCTION] = "A breakpoint or trap instruction was run",
        [ORIGIN_SECCOMP] = "A seccomp filter forbade a system call",
    };
    if (gpu_of(fault))
        gpu_tell_exception(fault->stack, out);
    else if (fault->misuse)
        misuse_tell(fault, out);
    else if (fault->trap)
        trap_tell(fault, out);
    else if (fault->abort)
        tell_abort(fault, out);
    else if (fault->origin == ORIGIN_OTHER_PROCESS)
        buffer_printf(out, "Process %d sent this signal; no instruction faulted",
                      fault->signal.sender);
    else
        buffer_puts(out, origins[fault->origin]);
}

static void tell_place(const struct fault *fault, struct buffer *out)
{
    if (!fault->user_frame)
        return;
    buffer_puts(out, "In ");
    if (gpu_of(fault)) {
        gpu_tell_place(fault->user_frame, out);
        return;
    }
    phrases_place(fault->user_frame, out);
    if (!fault->python_caller)
        return;
    if (fault->stack->launcher)
        buffer_printf(out, ", launched by thread %d from ", fault->stack->launcher->tid);
    else
        buffer_puts(out, ", called from ");
    phrases_place(fault->python_caller, out);
}

static void tell_handling(const struct fault *fault, struct buffer *out)
{
    static const char *const texts[] = {
        [HANDLING_NONE] = "",
        [HANDLING_STUCK] = "The program's handler for this signal is stuck: it has not returned",
        [HANDLING_RETURNS] = ("The program's handler for this signal keeps returning, and the "
                              "instruction faults again each time"),
        [HANDLING_EXITS] = "The program's handler for this signal ends the process, with no core"};
    buffer_puts(out, texts[fault->signal.handling]);
}

static void tell_gpu_host(const struct fault *fault, struct buffer *out)
{
    if (gpu_of(fault))
        gpu_tell_host(fault->stack, out);
}

static void tell_arguments(const struct fault *fault, struct buffer *out)
{
    if (fault->indexed_array)
        buffer_printf(out, "The base is the data of the argument %s = %s",
                      fault->indexed_array->name, fault->indexed_array->text);
    else if (fault->arguments)
        vector_each (argument, &fault->arguments->arguments)
            buffer_printf(out, "%s%s = %s",
                          argument > fault->arguments->arguments.items ? ", " : "Python passed ",
                          argument->name, argument->text);
}

static void tell_known(const struct fault *fault, struct buffer *out)
{
    const struct known_cause *known = fault->known;
    switch (known ? known->kind : KNOWN_NONE) {
    case KNOWN_NONE:
        break;
    case KNOWN_LIBRARY_CHANGED:
        buffer_printf(out,
                      "%s was overwritten while it was loaded. Put a new build in place by "
                      "renaming it, as `mv` and `install` do, and not by `cp`",
                      known->name);
        break;
    case KNOWN_LIBRARY_UNLOADED:
        buffer_printf(out,
                      "That address is at +0x%" PRIx64
                      " in a library that has been unloaded. Do not dlclose() one whose functions "
                      "or exit handlers are still held, or load it with RTLD_NODELETE",
                      fault->signal.address - known->address);
        break;
    case KNOWN_TRUNCATED_POINTER:
        buffer_printf(out,
                      "The address is the lower half of 0x%" PRIx64
                      ", which is mapped%s. ctypes cuts a pointer to an int unless the function "
                      "has its restype and argtypes: set both",
                      known->address,
                      known->is_uncertain ? ", though so much is that this may be chance" : "");
        break;
    case KNOWN_NO_GIL:
        buffer_printf(out,
                      "%s was called by a thread that does not hold the GIL. Take it with "
                      "PyGILState_Ensure(), or load the library with ctypes.PyDLL",
                      known->name);
        break;
    case KNOWN_GPU_DUMP:
        buffer_puts(out, "The CUDA driver does that once it has written a GPU dump. Give that file "
                         "to `pyframes why`, for the kernel and its line");
        if (known->other && place_of_user(known->other, NULL)) {
            buffer_printf(out, ". Thread %d is in %s, under ", known->other->tid,
                          known->other->gpu_call);
            phrases_place(place_of_user(known->other, NULL), out);
        }
        break;
    case KNOWN_SHARED_WORK_QUEUE:
        buffer_puts(out, "Numba's workqueue threading layer serves one thread at a time, and ");
        phrases_stack(known->other, out);
        buffer_puts(out, " is inside a parallel loop too. Set NUMBA_THREADING_LAYER to tbb or omp, "
                         "or put a lock round the calls");
        break;
    case KNOWN_TYPELESS_OBJECT:
        buffer_printf(out,
                      "The pointer was read as the type of the object at 0x%" PRIx64
                      ", which has been freed or overwritten",
                      known->address);
        break;
    case KNOWN_PYTHON_HEAP:
        buffer_printf(out, "That is inside Python's %s, which has met a damaged or freed object",
                      known->name);
        break;
    }
}

void (*const fault_tellers[])(const struct fault *, struct buffer *) = {
    tell_cause,    tell_known,    tell_place,     misuse_tell_allocation, misuse_tell_release,
    tell_handling, tell_gpu_host, tell_arguments, misuse_advise,          NULL};
