#include "unwinder/faults/abort.h"

#include <string.h>

#include "unwinder/faults/exception.h"
#include "unwinder/image/arguments.h"
#include "unwinder/image/symbols.h"
#include "unwinder/support/text.h"

enum { MAX_MESSAGE_SIZE = 4096, MAX_CALLERS = 24 };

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

static bool is_named(const struct frame *frame, const char *functions)
{
    return frame->function && !frame->inlined && text_matches_any(frame->function, functions);
}

static bool find_exception(struct capture *capture, const struct frame *end,
                           struct abort_evidence *ret)
{
    const struct frame *frame = ret->abort;
    while (frame < end &&
           !is_named(frame, "std::terminate __cxa_throw __cxa_rethrow __cxa_call_terminate"))
        frame++;
    if (frame == end)
        return false;
    struct cxx_exception exception = {0};
    for (frame = ret->abort;
         frame < end && !exception_find(capture->target, frame->native, &exception);)
        frame++;
    ret->is_terminate = true;
    ret->exception_type = arena_strdup(&capture->snapshot->arena, exception.type);
    ret->exception_text = arena_strdup(&capture->snapshot->arena, exception.text);
    return true;
}

static void find_fatal_error(struct capture *capture, const struct thread *thread,
                             const struct frame *end, struct abort_evidence *ret)
{
    for (const struct frame *frame = ret->abort; frame < end && !ret->fatal_text; frame++) {
        ret->is_fatal_error |= frame->native->module == capture->python.module &&
                               is_named(frame, "fatal_error* _Py_FatalError* Py_FatalError");
        uint64_t text;
        if (is_named(frame, "Py_FatalError _Py_FatalErrorFunc _Py_FatalErrorFormat") &&
            arguments_recover(capture->modules, &thread->native, frame->native,
                              frame->function[0] == '_', &text))
            ret->fatal_text =
                arena_strdup(&capture->snapshot->arena, first_line(capture->target, text));
    }
}

/**
 * At shutdown CPython ends a thread that asks for the GIL, by pthread_exit(). That unwinds the
 * stack, which a C++ destructor, a noexcept function or a catch (...) does not allow.
 */
static bool find_thread_exit(const struct capture *capture, const struct frame *end,
                             struct abort_evidence *ret)
{
    const struct frame *frame = ret->abort;
    while (frame < end && !is_named(frame, "pthread_exit __pthread_exit __GI___pthread_exit"))
        frame++;
    const struct frame *caller = frame + 1;
    // An extension may also call the interpreter's wrapper itself.
    while (caller < end && (caller->inlined || is_named(caller, "PyThread_exit_thread")))
        caller++;
    if (caller >= end || !capture->python.module ||
        caller->native->module != capture->python.module)
        return false;
    while (caller < end && caller->native->module == capture->python.module)
        caller++;
    ret->is_thread_exit = true;
    ret->exit_victim = caller < end ? caller : NULL;
    return true;
}

/** The first abort(): a handler of SIGABRT may call it again. NULL if there is none. */
static const struct frame *find_abort(const struct thread *thread)
{
    const struct frame *found = NULL;
    vector_each (frame, &thread->stack.frames) {
        if (frame->kind == FRAME_PYTHON && found)
            break;
        if (frame->native && is_named(frame, "abort __GI_abort"))
            found = frame;
    }
    return found;
}

void abort_read(struct capture *capture, const struct thread *thread, struct abort_evidence *ret)
{
    const struct frame *abort = find_abort(thread), *end = abort;
    *ret = (struct abort_evidence){.abort = abort};
    if (!abort)
        return;
    while (end < vector_end(&thread->stack.frames) && end->native &&
           end->native - abort->native < MAX_CALLERS)
        end++;
    ret->caller = abort + 1 < end ? abort + 1 : NULL;
    // A forked child may have inherited a message, so it counts only if glibc itself aborted.
    if (ret->caller && ret->caller->native->module == abort->native->module)
        ret->glibc_message =
            arena_strdup(&capture->snapshot->arena, glibc_message(abort->native->module));
    if (!find_thread_exit(capture, end, ret) && !ret->glibc_message &&
        !find_exception(capture, end, ret))
        find_fatal_error(capture, thread, end, ret);
}
