#include "debugger/commands/py_commands.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "debugger/session/source.h"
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
    struct frame_source place = frame_as_written(frame);
    if (source->path != place.file) {
        source->path = place.file;
        buffer_truncate(&source->text, 0);
        source_read(capture->target, place.file, &source->text);
    }
    size_t start = out->size;
    buffer_puts(out, "    ");
    if (source_append_line(&source->text, place.line, true, out))
        buffer_putc(out, '\n');
    else
        buffer_truncate(out, start);
}

static void put_line_and_name(const struct frame *frame, struct buffer *out)
{
    struct frame_source place = frame_as_written(frame);
    if (place.line)
        buffer_printf(out, ", line %d, in ", place.line);
    else
        buffer_puts(out, ", line ?, in ");
    text_append_escaped(out, frame->python ? frame->python->code->name : place.function);
    if (frame->line_is_definition)
        buffer_puts(out, " (line of definition)");
}

void py_commands_callable(struct cpython *py, uint64_t object, struct buffer *out)
{
    struct repr_limits limits = repr_argument;
    limits.is_remote = true;
    repr_append(py, object, &limits, out);
}

static void put_entry(struct capture *capture, const struct py_entry *entry,
                      struct open_source *source, struct buffer *out)
{
    struct frame_source place = frame_as_written(entry->frame);
    if (entry->kind == ENTRY_NOTE) {
        buffer_puts(out, entry->note);
    } else if (entry->kind == ENTRY_BUILTIN) {
        py_commands_callable(&capture->python, entry->callable, out);
    } else if (!place.function) {
        buffer_printf(out, "<code at 0x%" PRIx64 ">", entry->frame->pc);
    } else if (!place.file) {
        buffer_printf(out, "<%s function ",
                      entry->kind == ENTRY_NUMBA ? "Numba"
                      : entry->kind == ENTRY_GPU ? "GPU"
                                                 : "Cython");
        text_append_escaped(out, place.function);
        buffer_putc(out, '>');
    } else {
        buffer_puts(out, "File \"");
        text_append_escaped(out, place.file);
        buffer_putc(out, '"');
        put_line_and_name(entry->frame, out);
        buffer_putc(out, '\n');
        put_source_line(capture, entry->frame, source, out);
        return;
    }
    buffer_putc(out, '\n');
}

static void put_entries(struct capture *capture, const struct thread *thread,
                        const struct frame *first, struct buffer *out)
{
    AUTO_ARENA struct arena arena = {0};
    struct open_source source = {0};
    struct py_stack stack;
    py_stack_make(capture, thread, &arena, &stack);
    vector_each (entry, &stack.entries) {
        if (entry->frame >= first) {
            buffer_puts(out, "  ");
            put_entry(capture, entry, &source, out);
        }
    }
    buffer_deinit(&source.text);
}

void py_commands_entries(struct capture *capture, const struct thread *thread, struct buffer *out)
{
    put_entries(capture, thread, thread->stack.frames.items, out);
}

bool py_commands_traceback(struct capture *capture, const struct thread *thread,
                           const struct frame *first, struct buffer *out)
{
    buffer_puts(out, "Traceback (most recent call first):\n");
    size_t start = out->size;
    put_entries(capture, thread, first, out);
    const struct stack *launcher = thread->stack.launcher;
    if (launcher) {
        buffer_printf(out, "  Launched by LWP %d:\n", launcher->tid);
        py_commands_entries(capture, thread_of_stack(launcher), out);
    }
    return out->size > start;
}

void py_commands_summary(struct capture *capture, const struct py_entry *entry, int level,
                         struct buffer *out)
{
    const struct frame *frame = entry->frame;
    struct open_source source = {0};
    if (level >= 0)
        buffer_printf(out, "#%d ", level);
    if (entry->kind == ENTRY_PYTHON) {
        buffer_printf(out, "Frame 0x%" PRIx64 ", for file ", frame->python->address);
        text_append_escaped(out, frame->file);
        put_line_and_name(frame, out);
        buffer_puts(out, " (");
        // A module's variables are all its names, which py-locals has.
        for (size_t i = 0;
             i < frame->locals.count && strcmp(frame->python->code->name, "<module>") != 0; i++) {
            const struct local *local = &frame->locals.items[i];
            buffer_puts(out, local == frame->locals.items ? "" : ", ");
            text_append_escaped(out, local->name);
            buffer_printf(out, "=%s", local->text);
        }
        buffer_puts(out, ")\n");
        put_source_line(capture, frame, &source, out);
    } else {
        put_entry(capture, entry, &source, out);
    }
    buffer_deinit(&source.text);
}

void py_commands_list(const struct capture *capture, const struct frame *frame, const char *range,
                      struct buffer *out)
{
    struct frame_source place = frame_as_written(frame);
    long first = place.line - 5L, last = place.line + 5L;
    if (isdigit((unsigned char)*range)) {
        char *rest;
        first = MIN(strtol(range, NULL, 10), INT_MAX / 2);
        rest = (char *)range + strspn(range, "0123456789");
        rest += strspn(rest, ",");
        last = isdigit((unsigned char)*rest) ? strtol(rest, NULL, 10) : first + 10;
    }
    AUTO_BUFFER struct buffer source = {0};
    if (!place.file || !source_read(capture->target, place.file, &source)) {
        buffer_puts(out, "Unable to open ");
        text_append_escaped(out, place.file ? place.file : "the function's source");
        buffer_putc(out, '\n');
        return;
    }
    for (int number = (int)MAX(first, 1); number <= last; number++) {
        AUTO_BUFFER struct buffer line = {0};
        if (!source_append_line(&source, number, false, &line))
            break;
        AUTO_FREE char *label = memory_printf(
            "%s%d", number == place.line && !frame->line_is_definition ? ">" : "", number);
        buffer_printf(out, "%4s    %s\n", label, buffer_text(&line));
    }
}

void py_commands_limit(const struct frame *frame, struct buffer *out)
{
    buffer_puts(out, frame->origin ? "Cython has compiled " : "Numba has compiled ");
    text_append_escaped(out, frame_as_written(frame).function);
    buffer_puts(out, frame->origin ? ", so its variables are in the C frame that `down` selects"
                                   : ", so only what Python passed to it can be shown");
    buffer_puts(out, ". py-up selects its caller.\n");
}

static void put_variables(struct cpython *py, const struct python_frame *frame, struct buffer *out)
{
    struct variables variables = {0};
    variables_read(py, frame, &variables);
    buffer_puts(out, "Locals for ");
    text_append_escaped(out, frame->code->name);
    buffer_putc(out, '\n');
    vector_each (variable, &variables.list) {
        text_append_escaped(out, variable->name);
        buffer_puts(out, " = ");
        if (variable->object)
            repr_append(py, variable->object, &repr_variable, out);
        buffer_printf(out, "%s\n", variable->object ? "" : variable->text);
    }
}

void py_commands_locals(struct capture *capture, const struct thread *thread,
                        const struct frame *frame, struct buffer *out)
{
    const size_t max_frames = 8;
    if (frame->compiled) {
        put_variables(&capture->python, frame->compiled, out);
        return;
    }
    if (!frame->python) {
        vector_each (argument, &frame->arguments) {
            text_append_escaped(out, argument->name);
            buffer_printf(out, " = %s\n", argument->text);
        }
        py_commands_limit(frame, out);
        return;
    }
    const struct frame *end = vector_end(&thread->stack.frames), *caller = frame;
    for (; caller < end && caller->python && caller < frame + max_frames; caller++)
        put_variables(&capture->python, caller->python, out);
    if (caller < end && caller->python)
        buffer_puts(out, "More frames follow: py-up selects them.\n");
}
