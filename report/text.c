#include "report/text.h"

#include <inttypes.h>

#include "unwinder/support/text.h"

struct page {
    struct buffer *out;
    bool colour;
};

static const char bold[] = "1", faint[] = "2", red[] = "1;31", green[] = "32", yellow[] = "1;33";

static void put_styled(const struct page *page, const char *style, const char *text)
{
    if (page->colour && style)
        buffer_printf(page->out, "\033[%sm", style);
    text_append_escaped(page->out, text);
    if (page->colour && style)
        buffer_puts(page->out, "\033[0m");
}

static void put_code_address(const struct page *page, const struct frame *frame)
{
    const struct module *module = frame->native->module;
    uint64_t pc = frame->native->registers.value[REGISTER_PC];
    if (module && module->path) {
        put_styled(page, NULL, module_name(module));
        buffer_printf(page->out, "+0x%" PRIx64, pc - module->bias);
    } else {
        buffer_printf(page->out, "0x%" PRIx64, pc);
    }
}

static void put_frame(const struct page *page, const struct frame *frame)
{
    struct buffer *out = page->out;
    bool is_users = frame->kind == FRAME_PYTHON || frame->kind == FRAME_NUMBA;
    AUTO_FREE char *label = memory_printf("  %-7s", view_kind_name(frame->kind));
    put_styled(page, faint, label);
    if (frame->function)
        put_styled(page, is_users ? yellow : NULL, frame->function);
    else
        put_code_address(page, frame);
    if (frame->wrapper != NUMBA_BODY)
        buffer_puts(out, " (wrapper)");
    if (frame->inlined)
        buffer_puts(out, " (inlined)");
    if (frame->file) {
        buffer_puts(out, " at ");
        put_styled(page, is_users ? green : faint, frame->file);
        if (frame->line)
            buffer_printf(out, ":%d", frame->line);
    }
    if (frame->native && frame->module && (frame->function || !frame->native->module)) {
        buffer_puts(out, " in ");
        put_styled(page, faint, text_basename(frame->module));
    }
    buffer_putc(out, '\n');
    vector_each (local, &frame->locals) {
        buffer_puts(out, "             ");
        put_styled(page, NULL, local->name);
        buffer_printf(out, " = %s\n", local->text);
    }
}

static void put_thread(const struct page *page, const struct view *view,
                       const struct thread *thread)
{
    AUTO_BUFFER struct buffer title = {0};
    buffer_puts(&title, "Thread");
    if (thread->os.tid)
        buffer_printf(&title, " %d", thread->os.tid);
    if (thread->name)
        buffer_printf(&title, " \"%s\"", thread->name);
    else if (thread->os.name)
        buffer_printf(&title, " [%s]", thread->os.name);
    if (thread->gil != GIL_UNKNOWN)
        buffer_puts(&title, thread->gil == GIL_HOLDS ? ", holds the GIL" : ", waits for the GIL");
    if (thread->is_collecting)
        buffer_puts(&title, ", collecting garbage");
    buffer_putc(page->out, '\n');
    put_styled(page, bold, title.data);
    buffer_putc(page->out, '\n');
    vector_each (frame, &thread->frames)
        if (view_shows(view, frame))
            put_frame(page, frame);
}

static void put_head(const struct page *page, const struct snapshot *snapshot)
{
    struct target *target = snapshot->target;
    AUTO_BUFFER struct buffer line = {0};
    buffer_puts(&line, "Process");
    if (target->pid)
        buffer_printf(&line, " %d", target->pid);
    if (snapshot->python.version_text)
        buffer_printf(&line, " (Python %s)", snapshot->python.version_text);
    buffer_putc(&line, ':');
    vector_each (argument, &target->command)
        buffer_printf(&line, " %s", *argument);
    put_styled(page, bold, line.data);
    buffer_putc(page->out, '\n');
    if (!target->signal.number)
        return;
    buffer_truncate(&line, 0);
    buffer_printf(&line, "%s in thread %d", view_signal_name(&target->arena, target->signal.number),
                  target->signal.tid);
    if (target->signal.has_address)
        buffer_printf(&line, ", at address 0x%" PRIx64, target->signal.address);
    put_styled(page, red, line.data);
    buffer_putc(page->out, '\n');
}

void report_text(const struct snapshot *snapshot, const struct view *view, bool colour,
                 struct buffer *out)
{
    struct page page = {out, colour};
    put_head(&page, snapshot);
    vector_each (thread, &snapshot->threads)
        put_thread(&page, view, thread);
}
