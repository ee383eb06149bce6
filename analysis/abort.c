/** Why abort() was called: glibc's own message, Python's fatal error, or a C++ exception. */
#include <string.h>

#include "analysis/exception.h"
#include "analysis/fault.h"
#include "unwinder/image/arguments.h"
#include "unwinder/image/symbols.h"
#include "unwinder/support/text.h"

enum { MAX_MESSAGE_SIZE = 4096, MAX_CALLERS = 24 };

static const char heap_messages[] =
    "free()* malloc()* realloc()* calloc()* munmap_chunk()* mremap_chunk()* malloc_consolidate()* "
    "int_mallinfo()* double* corrupted* invalid* break* malloc.c:*";

static const char *first_line(struct target *target, uint64_t address)
{
    char *text = (char *)target_string(target, address, MAX_MESSAGE_SIZE);
    if (text)
        text[strcspn(text, "\n")] = '\0';
    return text && *text ? text : NULL;
}

/** glibc keeps what it printed, after a 4-byte size. */
static const char *glibc_message(struct module *libc)
{
    struct symbol variable;
    uint64_t record = libc && symbols_find_exported(libc, "__abort_msg", &variable)
                          ? target_pointer(libc->target, variable.address)
                          : 0;
    return record ? first_line(libc->target, record + 4) : NULL;
}

static bool is_about_heap(const char *message)
{
    // Old ones begin "*** Error in `python': ", and new assertions "Fatal glibc error: ".
    const char *colon = strstr(message, ": ");
    return text_matches_any(message, heap_messages) ||
           (colon && text_matches_any(message, "Fatal*") && strstr(message, "malloc")) ||
           (colon && text_matches_any(colon + 2, heap_messages));
}

static bool is_named(const struct frame *frame, const char *functions)
{
    return frame->function && !frame->inlined && text_matches_any(frame->function, functions);
}

static bool explain_exception(struct target *target, struct fault *fault, const struct frame *abort,
                              const struct frame *end, struct buffer *out)
{
    const struct frame *frame = abort;
    while (frame < end &&
           !is_named(frame, "std::terminate __cxa_throw __cxa_rethrow __cxa_call_terminate"))
        frame++;
    if (frame == end)
        return false;
    struct cxx_exception exception = {0};
    for (frame = abort; frame < end && !exception_find(target, frame->native, &exception);)
        frame++;
    fault->exception = exception.type;
    fault->message = exception.text;
    if (!fault->exception)
        buffer_puts(out, "C++'s std::terminate() was called, and no exception was found");
    else
        buffer_printf(out, "An uncaught C++ exception of type %s%s%s", fault->exception,
                      fault->message ? ": " : "", fault->message ? fault->message : "");
    return true;
}

static bool explain_fatal_error(struct snapshot *snapshot, struct fault *fault,
                                const struct frame *frame, const struct frame *end,
                                struct buffer *out)
{
    bool is_fatal = false;
    for (; frame < end && !fault->message; frame++) {
        is_fatal |= frame->native->module == snapshot->python.module &&
                    is_named(frame, "fatal_error* _Py_FatalError* Py_FatalError");
        uint64_t text;
        if (is_named(frame, "Py_FatalError _Py_FatalErrorFunc _Py_FatalErrorFormat") &&
            arguments_recover(&snapshot->modules, &fault->thread->native, frame->native,
                              frame->function[0] == '_', &text))
            fault->message = first_line(snapshot->target, text);
    }
    if (is_fatal)
        buffer_printf(out, "Fatal Python error: %s",
                      fault->message ? fault->message : "its text is on the program's stderr");
    return is_fatal;
}

/**
 * At shutdown CPython ends a thread that asks for the GIL, by pthread_exit(). That unwinds the
 * stack, which a C++ destructor, a noexcept function or a catch (...) does not allow.
 */
static bool explain_thread_exit(const struct snapshot *snapshot, const struct frame *frame,
                                const struct frame *end, struct buffer *out)
{
    while (frame < end && !is_named(frame, "pthread_exit __pthread_exit __GI___pthread_exit"))
        frame++;
    const struct frame *caller = frame + 1;
    // An extension may also call the interpreter's wrapper itself.
    while (caller < end && (caller->inlined || is_named(caller, "PyThread_exit_thread")))
        caller++;
    if (caller >= end || !snapshot->python.module ||
        caller->native->module != snapshot->python.module)
        return false;
    while (caller < end && caller->native->module == snapshot->python.module)
        caller++;
    buffer_puts(out, "A daemon thread asked for the GIL while the interpreter was shutting down. "
                     "CPython ended the thread, and unwinding it aborted in C++ code");
    if (caller < end && caller->function)
        buffer_printf(out, ", in or under %s", caller->function);
    if (caller < end && caller->module)
        buffer_printf(out, " in %s", text_basename(caller->module));
    buffer_puts(out, ". Stop and join the thread before the program exits");
    return true;
}

/** The first abort(): a handler of SIGABRT may call it again. NULL if there is none. */
static const struct frame *find_abort(const struct thread *thread)
{
    const struct frame *found = NULL;
    vector_each (frame, &thread->frames) {
        if (frame->kind == FRAME_PYTHON && found)
            break;
        if (frame->native && is_named(frame, "abort __GI_abort"))
            found = frame;
    }
    return found;
}

void fault_explain_abort(struct snapshot *snapshot, struct fault *fault, struct buffer *out)
{
    const struct thread *thread = fault->thread;
    const struct frame *abort = find_abort(thread), *end = abort;
    fault->cause = CAUSE_ABORT;
    if (!abort)
        return;
    while (end < vector_end(&thread->frames) && end->native &&
           end->native - abort->native < MAX_CALLERS)
        end++;
    const struct frame *caller = abort + 1 < end ? abort + 1 : NULL;
    // A forked child may have inherited a message, so it counts only if glibc itself aborted.
    if (caller && caller->native->module == abort->native->module)
        fault->message = glibc_message(abort->native->module);
    if (explain_thread_exit(snapshot, abort, end, out))
        return;
    if (fault->message && is_about_heap(fault->message)) {
        fault->cause = CAUSE_HEAP_CORRUPTION;
        buffer_printf(out, "glibc found the heap corrupt: \"%s\"", fault->message);
    } else if (fault->message) {
        buffer_printf(out, "%s: \"%s\"",
                      strstr(fault->message, "Assertion") ? "An assertion failed" : "glibc aborted",
                      fault->message);
    } else if (!explain_exception(snapshot->target, fault, abort, end, out) &&
               !explain_fatal_error(snapshot, fault, abort, end, out)) {
        buffer_puts(out, "abort() was called");
        if (caller && caller->function)
            buffer_printf(out, " by %s", caller->function);
        if (caller && caller->module)
            buffer_printf(out, " in %s", text_basename(caller->module));
    }
}
