#include "report/text.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/place.h"
#include "report/fold.h"
#include "unwinder/support/text.h"

// Recursion is folded where that saves this many frames: more, if they have variables to show.
enum { LEAST_FOLDED = 16, LEAST_FOLDED_WITH_VARIABLES = 200 };
// A stack that is longer than this after folding loses its middle.
enum { MAX_ROWS = 300, INNER_ROWS = 24, OUTER_ROWS = 12 };

struct page {
    struct buffer *out;
    bool colour, has_variables;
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
    const struct module *module = frame->native ? frame->native->module : NULL;
    uint64_t pc = frame->native ? frame->native->registers.value[REGISTER_PC] : frame->device_pc;
    if (module && module->path) {
        put_styled(page, NULL, frame->function ? frame->function : module_name(module));
        if (!frame->function)
            buffer_printf(page->out, "+0x%" PRIx64,
                          (frame->entry ? frame->entry : pc) - module->bias);
        if (frame->entry)
            buffer_printf(page->out, " (pc +0x%" PRIx64 ")", pc - module->bias);
    } else {
        buffer_printf(page->out, "0x%" PRIx64, pc);
    }
}

static void put_variable(const struct page *page, const struct local *local)
{
    buffer_puts(page->out, "             ");
    put_styled(page, NULL, local->name);
    buffer_printf(page->out, " = %s\n", local->text);
}

static void put_frame(const struct page *page, const struct frame *frame)
{
    struct buffer *out = page->out;
    bool is_users =
        frame->kind == FRAME_PYTHON || frame->kind == FRAME_NUMBA || frame->kind == FRAME_CUDA;
    AUTO_FREE char *label = memory_printf("  %-7s", view_kind_name(frame->kind));
    put_styled(page, faint, label);
    if (frame->function && !frame->entry)
        put_styled(page, is_users ? yellow : NULL, frame->function);
    else
        put_code_address(page, frame);
    if (frame->numba && frame->numba->signature.text)
        put_styled(page, faint, frame->numba->signature.text);
    if (frame->numba && frame->numba->is_prange)
        buffer_puts(out, " (prange loop)");
    else if (frame->wrapper != NUMBA_BODY)
        buffer_puts(out, " (wrapper)");
    if (frame->inlined)
        buffer_puts(out, " (inlined)");
    if (frame->file) {
        buffer_puts(out, frame->line_is_definition ? " defined at " : " at ");
        put_styled(page, is_users ? green : faint, frame->file);
        if (frame->line)
            buffer_printf(out, ":%d", frame->line);
    }
    if (frame->native && frame->module &&
        ((frame->function && !frame->entry) || !frame->native->module)) {
        buffer_puts(out, " in ");
        put_styled(page, faint, text_basename(frame->module));
    }
    buffer_putc(out, '\n');
    vector_each (local, &frame->locals)
        put_variable(page, local);
    for (size_t i = 0; page->has_variables && !frame->locals.count && i < frame->arguments.count;
         i++)
        put_variable(page, &frame->arguments.items[i]);
}

static uint64_t key_of(const struct frame *frame)
{
    const uint64_t parts[] = {frame->python   ? frame->python->code->address
                              : frame->native ? frame->native->instruction
                                              : frame->device_pc,
                              frame->line};
    return address_map_hash(parts, sizeof(parts));
}

/** A frame, or the note that the ones before it repeat. */
struct row {
    const struct frame *frame;
    struct fold fold;
};

static void put_rows(const struct page *page, const struct row *rows, size_t count, bool may_cut)
{
    size_t left_out = 0;
    for (size_t i = 0; i < count; i++) {
        const struct fold *fold = &rows[i].fold;
        if (may_cut && i >= INNER_ROWS && count - i > OUTER_ROWS) {
            left_out += rows[i].frame ? 1 : fold->period * fold->repeats;
            continue;
        }
        if (left_out)
            buffer_printf(page->out, "  ... %zu frames are left out; --json has them all\n",
                          left_out);
        left_out = 0;
        if (rows[i].frame)
            put_frame(page, rows[i].frame);
        else if (fold->period == 1)
            buffer_printf(page->out, "  ... the frame above repeats %zu more times\n",
                          fold->repeats);
        else
            buffer_printf(page->out, "  ... the %zu frames above repeat %zu more times\n",
                          fold->period, fold->repeats);
    }
}

static void put_frames(const struct page *page, const struct view *view,
                       const struct thread *thread)
{
    struct arena arena = {0};
    VECTOR(struct row) shown = {0}, rows = {0};
    VECTOR(uint64_t) keys = {0};
    vector_each (frame, &thread->frames) {
        if (view_shows(view, frame)) {
            vector_push(&arena, &shown)->frame = frame;
            *vector_push(&arena, &keys) = key_of(frame);
        }
    }
    for (size_t at = 0; at < shown.count;) {
        struct fold fold =
            fold_find(keys.items + at, keys.count - at,
                      page->has_variables ? LEAST_FOLDED_WITH_VARIABLES : LEAST_FOLDED);
        for (size_t i = 0; i < fold.period; i++)
            *vector_push(&arena, &rows) = shown.items[at + i];
        if (fold.repeats)
            vector_push(&arena, &rows)->fold = fold;
        at += fold.period * (fold.repeats + 1);
    }
    put_rows(page, rows.items, rows.count, rows.count > MAX_ROWS && !view->full);
    arena_deinit(&arena);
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
    if (thread->wait.kind && thread->wait.kind != WAIT_GIL) {
        buffer_puts(&title, ", waits for ");
        hang_append_wait(&thread->wait, &title);
    }
    if (thread->is_collecting)
        buffer_puts(&title, ", collecting garbage");
    if (thread->launcher)
        buffer_printf(&title, ", working for thread %d", thread->launcher->os.tid);
    buffer_putc(page->out, '\n');
    put_styled(page, bold, title.data);
    buffer_putc(page->out, '\n');
    put_frames(page, view, thread);
}

static void put_gpu_thread(const struct page *page, const struct view *view,
                           const struct thread *thread)
{
    const struct gpu_thread *gpu = thread->gpu;
    AUTO_BUFFER struct buffer title = {0};
    buffer_printf(&title, "GPU %" PRIu32 ", ", gpu->device);
    fault_append_gpu_thread(gpu, &title);
    if (gpu->threads > 1)
        buffer_printf(&title, ", and %zu more like it, in %zu warp%s", gpu->threads - 1, gpu->warps,
                      gpu->warps > 1 ? "s" : "");
    if (gpu->exception)
        buffer_printf(&title, ": %s", gpu->exception);
    buffer_putc(page->out, '\n');
    put_styled(page, bold, title.data);
    buffer_putc(page->out, '\n');
    put_frames(page, view, thread);
}

static void put_head(const struct page *page, const struct snapshot *snapshot)
{
    struct target *target = snapshot->target;
    AUTO_BUFFER struct buffer line = {0};
    buffer_puts(&line, "Process");
    if (target->pid)
        buffer_printf(&line, " %d", target->pid);
    if (snapshot->rank.source)
        buffer_printf(&line, ", rank %ld", snapshot->rank.number);
    if (snapshot->python.version_text)
        buffer_printf(&line, " (Python %s)", snapshot->python.version_text);
    buffer_putc(&line, ':');
    vector_each (argument, &target->command)
        buffer_printf(&line, " %s", *argument);
    put_styled(page, bold, line.data);
    buffer_putc(page->out, '\n');
}

static void put_findings(const struct page *page, const struct findings *findings)
{
    if (findings->headline) {
        put_styled(page, red, findings->headline);
        buffer_putc(page->out, '\n');
    }
    vector_each (sentence, &findings->sentences) {
        buffer_puts(page->out, findings->headline ? "  " : "");
        put_styled(page, NULL, *sentence);
        buffer_putc(page->out, '\n');
    }
    vector_each (deadlock, &findings->hang.deadlocks) {
        put_styled(page, red, deadlock->sentence);
        buffer_putc(page->out, '\n');
    }
    vector_each (sentence, &findings->hang.sentences) {
        put_styled(page, NULL, *sentence);
        buffer_putc(page->out, '\n');
    }
}

void report_findings(const struct snapshot *snapshot, const struct findings *findings, bool colour,
                     struct buffer *out)
{
    struct page page = {.out = out, .colour = colour};
    put_findings(&page, findings);
    if (findings->headline)
        return;
    if (snapshot->target->signal_is_unknown)
        buffer_puts(out, "Whether there was a fault is not known: the signal cannot be read.\n");
    else if (!findings->sentences.count && !findings->hang.sentences.count &&
             !findings->hang.deadlocks.count)
        buffer_puts(out, "No fault, and no thread is waiting for a lock that pyframes knows.\n");
    vector_each (thread, &snapshot->threads) {
        const struct frame *frame = place_of_user(thread, NULL);
        if (!frame || (thread->gil != GIL_HOLDS &&
                       (thread->wait.kind || thread->os.tid != snapshot->target->pid)))
            continue;
        AUTO_BUFFER struct buffer line = {0};
        buffer_printf(&line, "Thread %d %s in ", thread->os.tid,
                      thread->gil == GIL_HOLDS ? "holds the GIL," : "is");
        place_append(frame, &line);
        put_styled(&page, NULL, line.data);
        buffer_puts(out, ".\n");
    }
}

void report_text(const struct snapshot *snapshot, const struct findings *findings,
                 const struct view *view, bool colour, struct buffer *out)
{
    struct page page = {out, colour, snapshot->options.locals};
    if (snapshot->threads.count || snapshot->target->pid)
        put_head(&page, snapshot);
    put_findings(&page, findings);
    vector_each (thread, &snapshot->gpu_threads)
        put_gpu_thread(&page, view, thread);
    vector_each (thread, &snapshot->threads)
        put_thread(&page, view, thread);
}
