#include "debugger/py_commands.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "debugger/source.h"
#include "unwinder/cpython/variables.h"
#include "unwinder/support/text.h"

/** Frames in a row are often in one file. */
struct open_source {
    const char *path;
    struct buffer text;
};

static void put_source_line(const struct capture *capture, const struct frame *frame,
                            struct open_source *source, struct buffer *out)
{
    if (source->path != frame->file) {
        source->path = frame->file;
        buffer_truncate(&source->text, 0);
        source_read(capture->target, frame->file, &source->text);
    }
    size_t start = out->size;
    buffer_puts(out, "    ");
    if (source_append_line(&source->text, frame->line, true, out))
        buffer_putc(out, '\n');
    else
        buffer_truncate(out, start);
}

static void put_line_and_name(const struct frame *frame, struct buffer *out)
{
    if (frame->line)
        buffer_printf(out, ", line %d, in ", frame->line);
    else
        buffer_puts(out, ", line ?, in ");
    text_append_escaped(out, frame->python ? frame->python->code->name : frame->function);
    if (frame->line_is_definition)
        buffer_puts(out, " (line of definition)");
}

static void put_frames(const struct capture *capture, const struct stack *stack,
                       const struct frame *first, struct buffer *out)
{
    struct open_source source = {0};
    for (const struct frame *frame = first; frame < vector_end(&stack->frames); frame++) {
        if (frame->kind != FRAME_PYTHON &&
            (frame->kind != FRAME_NUMBA || frame->role != ROLE_SHOWN))
            continue;
        if (!frame->file) {
            buffer_puts(out, "  <Numba function ");
            text_append_escaped(out, frame->function);
            buffer_puts(out, ">\n");
            continue;
        }
        buffer_puts(out, "  File \"");
        text_append_escaped(out, frame->file);
        buffer_putc(out, '"');
        put_line_and_name(frame, out);
        buffer_putc(out, '\n');
        put_source_line(capture, frame, &source, out);
    }
    buffer_deinit(&source.text);
}

bool py_commands_traceback(const struct capture *capture, const struct thread *thread,
                           const struct frame *first, struct buffer *out)
{
    buffer_puts(out, "Traceback (most recent call first):\n");
    if (thread->stack.gil == GIL_WAITS && first == thread->stack.frames.items)
        buffer_puts(out, "  Waiting for the GIL\n");
    size_t start = out->size;
    put_frames(capture, &thread->stack, first, out);
    if (thread->stack.launcher) {
        buffer_printf(out, "  Launched by LWP %d:\n", thread->stack.launcher->tid);
        put_frames(capture, thread->stack.launcher, thread->stack.launcher->frames.items, out);
    }
    return out->size > start;
}

void py_commands_summary(const struct capture *capture, const struct frame *frame, int level,
                         struct buffer *out)
{
    if (level >= 0)
        buffer_printf(out, "#%d ", level);
    buffer_printf(out, "Frame 0x%" PRIx64 ", for file ", frame->python->address);
    text_append_escaped(out, frame->file);
    put_line_and_name(frame, out);
    buffer_puts(out, " (");
    vector_each (local, &frame->locals) {
        buffer_puts(out, local == frame->locals.items ? "" : ", ");
        text_append_escaped(out, local->name);
        buffer_printf(out, "=%s", local->text);
    }
    buffer_puts(out, ")\n");
    struct open_source source = {0};
    put_source_line(capture, frame, &source, out);
    buffer_deinit(&source.text);
}

void py_commands_list(const struct capture *capture, const struct frame *frame, const char *range,
                      struct buffer *out)
{
    long first = frame->line - 5L, last = frame->line + 5L;
    if (isdigit((unsigned char)*range)) {
        char *rest;
        first = MIN(strtol(range, NULL, 10), INT_MAX / 2);
        rest = (char *)range + strspn(range, "0123456789");
        rest += strspn(rest, ",");
        last = isdigit((unsigned char)*rest) ? strtol(rest, NULL, 10) : first + 10;
    }
    AUTO_BUFFER struct buffer source = {0};
    if (!frame->file || !source_read(capture->target, frame->file, &source)) {
        buffer_puts(out, "Unable to open ");
        text_append_escaped(out, frame->file ? frame->file : "the function's source");
        buffer_putc(out, '\n');
        return;
    }
    for (int number = (int)MAX(first, 1); number <= last; number++) {
        AUTO_BUFFER struct buffer line = {0};
        if (!source_append_line(&source, number, false, &line))
            break;
        AUTO_FREE char *label = memory_printf(
            "%s%d", number == frame->line && !frame->line_is_definition ? ">" : "", number);
        buffer_printf(out, "%4s    %s\n", label, buffer_text(&line));
    }
}

static void put_numba_limit(const struct frame *frame, struct buffer *out)
{
    buffer_puts(out, "Numba has compiled ");
    text_append_escaped(out, frame->function);
    buffer_puts(out,
                ", so only what Python passed to it can be shown. py-up selects its caller.\n");
}

void py_commands_locals(struct capture *capture, const struct frame *frame, struct buffer *out)
{
    if (!frame->python) {
        vector_each (argument, &frame->arguments) {
            text_append_escaped(out, argument->name);
            buffer_printf(out, " = %s\n", argument->text);
        }
        put_numba_limit(frame, out);
        return;
    }
    struct variables variables = {0};
    variables_read(&capture->python, frame->python, &variables);
    vector_each (variable, &variables.list) {
        text_append_escaped(out, variable->name);
        buffer_puts(out, " = ");
        repr_append(&capture->python, variable->object, &repr_variable, out);
        buffer_putc(out, '\n');
    }
}

void py_commands_print(struct capture *capture, const struct frame *frame, const char *name,
                       struct buffer *out)
{
    const char *scope = "argument";
    uint64_t object =
        frame->python ? variables_lookup(&capture->python, frame->python, name, &scope) : 0;
    vector_each (argument, &frame->arguments)
        object = strcmp(argument->name, name) == 0 ? argument->object : object;
    if (object)
        buffer_printf(out, "%s ", scope);
    buffer_putc(out, '\'');
    text_append_escaped(out, name);
    buffer_puts(out, object ? "' = " : "' not found");
    if (object)
        repr_append(&capture->python, object, &repr_whole, out);
    buffer_puts(out, object && !frame->python ? " (as Python passed it)\n" : "\n");
    if (!object && !frame->python)
        put_numba_limit(frame, out);
}
