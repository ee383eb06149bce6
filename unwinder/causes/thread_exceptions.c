#include "unwinder/causes/thread_exceptions.h"

#include <inttypes.h>
#include <string.h>

#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/exceptions.h"
#include "unwinder/cpython/handlers.h"
#include "unwinder/cpython/object.h"
#include "unwinder/cpython/with_blocks.h"
#include "unwinder/frames/python_frames.h"

enum { MAX_CAUSES = 8, MAX_FRAMES = 1000000 };

/** These are how Python ends a loop, a task or a program, and are no errors. */
static const char endings[] =
    "StopIteration StopAsyncIteration GeneratorExit CancelledError GreenletExit SystemExit";

static uint64_t member_of(struct cpython *py, const struct raised *raised, const char *name)
{
    return object_or_null(
        py, cpython_field(py, raised->value, dict_member_offset(py, raised->type, name)));
}

static bool append_os_error(struct cpython *py, const struct raised *raised, struct buffer *out)
{
    int64_t number;
    if (!object_is_a(py, raised->value, "OSError") ||
        !object_integer(py, member_of(py, raised, "errno"), &number))
        return false;
    const char *text = object_text(py, member_of(py, raised, "strerror"));
    buffer_printf(out, "[Errno %" PRId64 "] %s", number, text ? text : "");
    for (int i = 0; i < 2; i++) {
        uint64_t file = member_of(py, raised, i ? "filename2" : "filename");
        buffer_puts(out, !file ? "" : i ? " -> " : ": ");
        if (file)
            repr_append(py, file, &repr_variable, out);
    }
    return true;
}

/** As str() gives it, for a class that has no `__str__` of its own. */
static const char *message_of(struct cpython *py, const struct raised *raised)
{
    uint64_t shown = object_is(py, raised->value, OBJECT_EXCEPTION)
                         ? cpython_field(py, raised->value, py->at.exception_args)
                         : object_or_null(py, raised->value),
             items, count;
    if (object_is(py, shown, OBJECT_TUPLE) && object_items(py, shown, &items, &count) && count < 2)
        shown = count ? target_pointer(py->target, items) : 0;
    if (object_is(py, shown, OBJECT_STR) && !exceptions_is_a(py, raised, "KeyError") &&
        object_text(py, shown))
        return object_text(py, shown);
    AUTO_BUFFER struct buffer text = {0};
    if (!append_os_error(py, raised, &text) && shown)
        repr_append(py, shown, &repr_variable, &text);
    return arena_strdup(py->arena, buffer_text(&text));
}

/** The traceback's outermost frame is the last that the exception has come to. */
static void foresee(struct cpython *py, const struct thread *thread,
                    const struct python_stack *traceback, int inner, struct thread_exception *ret)
{
    if (!traceback->frames.count)
        return;
    const struct python_frame *last = vector_end(&traceback->frames) - 1;
    const struct python_frame *frame = thread->python.frames.items,
                              *end = vector_end(&thread->python.frames);
    while (frame < end && (frame->address != last->address || frame->code != last->code))
        frame++;
    ret->is_unhandled = frame < end && handlers_pass_on(py, frame, last->offset, inner);
    // The first handler is the one that runs. That of threading only prints the exception.
    for (size_t running = 1;
         frame < end && !ret->may_be_caught && !frames_is_in(frame, "threading.py", "_bootstrap*");
         frame++, running = 0)
        ret->may_be_caught = with_blocks_count_handlers(py, frame) > running;
}

/** The exception that has ended the main module, if the thread is past that module's end. */
static struct raised last_of_program(struct cpython *py, const struct thread *thread)
{
    const struct python_stack *stack = &thread->python;
    if (thread->os.tid != py->target->pid ||
        (stack->frames.count && threads_is_main_frame(py, vector_end(&stack->frames) - 1)))
        return (struct raised){0};
    uint64_t sys = threads_module_globals(py, "sys");
    struct raised last = exceptions_from_object(py, dict_lookup(py, sys, "last_value"));
    struct python_stack left = exceptions_frames(py, last.traceback);
    // An interactive interpreter goes on after one.
    return left.frames.count && threads_is_main_frame(py, vector_end(&left.frames) - 1) &&
                   !dict_lookup(py, sys, "ps1")
               ? last
               : (struct raised){0};
}

static void read_chain(struct capture *capture, struct thread *thread, size_t *frame_count)
{
    struct cpython *py = &capture->python;
    struct raised last = last_of_program(py, thread),
                  unwinding = exceptions_raised(py, thread->state->address),
                  raised = unwinding.traceback ? unwinding
                                               : exceptions_handled(py, thread->state->address);
    thread->stack.is_exiting = last.type;
    // An exit handler's own routine exception matters less.
    raised = last.type ? last : raised;
    struct thread_exception **link = &thread->stack.exception;
    uint64_t catcher = 0;
    for (int i = 0, inner = 0; raised.type && i < MAX_CAUSES && *frame_count < MAX_FRAMES; i++) {
        struct python_stack left = exceptions_frames(py, raised.traceback);
        struct thread_exception *read = *link = arena_alloc(capture->arena, sizeof(*read));
        *read = (struct thread_exception){.type = exceptions_class_name(py, raised.type),
                                          .message = message_of(py, &raised),
                                          .traceback =
                                              arena_alloc(capture->arena, sizeof(*read->traceback)),
                                          .is_error = !exceptions_is_a(py, &raised, endings)};
        uint64_t own = left.frames.count ? vector_end(&left.frames)[-1].address : 0;
        inner = i && own == catcher ? inner + 1 : 0;
        catcher = own;
        if (!i && (last.type || unwinding.traceback)) {
            read->is_unhandled = read->is_error;
            read->may_be_caught = !last.type;
        } else if (read->is_error) {
            foresee(py, thread, &left, inner, read);
        }
        python_frames_add(capture, &left, capture->options.locals, read->traceback);
        *frame_count += left.frames.count;
        raised = exceptions_cause(py, &raised, &read->is_direct);
        link = &read->cause;
    }
}

void thread_exceptions_read(struct capture *capture)
{
    size_t frame_count = 0;
    vector_each (thread, &capture->threads)
        if (thread->state && cpython_since(&capture->python, 3, 0))
            read_chain(capture, thread, &frame_count);
}
