#include "report/text.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/place.h"
#include "report/fold.h"
#include "report/sentences/gpu.h"
#include "report/sentences/phrases.h"
#include "report/sentences/progress.h"
#include "report/sentences/sentences.h"
#include "report/sentences/task.h"
#include "unwinder/support/address_map.h"
#include "unwinder/support/text.h"

// Recursion is folded where that saves this many frames: more, if they have variables to show.
enum { LEAST_FOLDED = 16, LEAST_FOLDED_WITH_VARIABLES = 200 };
// A stack that is longer than this after folding loses its middle.
enum { MAX_ROWS = 300, INNER_ROWS = 24, OUTER_ROWS = 12 };

struct page {
    struct buffer *out;
    bool colour, has_variables, is_full;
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

static void put_line(const struct page *page, const char *lead, const char *style, const char *text)
{
    buffer_puts(page->out, lead);
    put_styled(page, style, text);
    buffer_putc(page->out, '\n');
}

static void put_code_address(const struct page *page, const struct frame *frame)
{
    uint64_t pc = frame->pc;
    if (frame->is_in_image) {
        put_styled(page, NULL, frame->function ? frame->function : text_basename(frame->module));
        if (!frame->function)
            buffer_printf(page->out, "+0x%" PRIx64,
                          (frame->entry ? frame->entry : pc) - frame->bias);
        if (frame->entry)
            buffer_printf(page->out, " (pc +0x%" PRIx64 ")", pc - frame->bias);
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

static void put_place(const struct page *page, const char *lead, const char *style,
                      const char *file, int line)
{
    if (!file)
        return;
    buffer_puts(page->out, lead);
    put_styled(page, style, file);
    if (line)
        buffer_printf(page->out, ":%d", line);
}

static void put_generated_code(const struct page *page, const struct frame *frame)
{
    buffer_puts(page->out, " (");
    if (frame->function)
        put_styled(page, NULL, frame->function);
    else
        put_code_address(page, frame);
    if (frame->inlined)
        buffer_puts(page->out, ", inlined");
    put_place(page, " at ", faint, frame->file, frame->line);
    buffer_putc(page->out, ')');
}

static void put_frame(const struct page *page, const struct frame *frame)
{
    struct buffer *out = page->out;
    bool is_users = frame_is_high_level(frame);
    struct frame_source written = frame_as_written(frame);
    AUTO_FREE char *label =
        memory_printf("  %-7s", written.language ? written.language : view_kind_name(frame->kind));
    put_styled(page, faint, label);
    bool is_named = frame->origin || (frame->function && !frame->entry);
    if (is_named)
        put_styled(page, is_users ? yellow : NULL, written.function);
    else
        put_code_address(page, frame);
    if (frame->numba && frame->numba->signature.text)
        put_styled(page, faint, frame->numba->signature.text);
    if (frame->numba && frame->numba->is_prange)
        buffer_puts(out, " (prange loop)");
    else if (frame->wrapper != NUMBA_BODY)
        buffer_puts(out, " (wrapper)");
    if (frame->inlined && !frame->origin)
        buffer_puts(out, " (inlined)");
    put_place(page, frame->line_is_definition ? " defined at " : " at ", is_users ? green : faint,
              written.file, written.line);
    if (frame->origin && page->is_full)
        put_generated_code(page, frame);
    if (frame_is_native(frame) && frame->module && (is_named || !frame->is_in_image)) {
        buffer_puts(out, " in ");
        put_styled(page, faint, text_basename(frame->module));
    }
    buffer_putc(out, '\n');
    if (frame->source_text)
        put_line(page, "           | ", NULL, frame->source_text);
    vector_each (local, &frame->locals)
        put_variable(page, local);
    for (size_t i = 0; page->has_variables && !frame->locals.count && i < frame->arguments.count;
         i++)
        put_variable(page, &frame->arguments.items[i]);
}

static uint64_t key_of(const struct frame *frame)
{
    const uint64_t parts[] = {frame->code, frame->line};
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

static void put_frames(const struct page *page, const struct view *view, const struct stack *stack)
{
    struct arena arena = {0};
    VECTOR(struct row) shown = {0}, rows = {0};
    VECTOR(uint64_t) keys = {0};
    vector_each (frame, &stack->frames) {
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

static void append_thread_title(const struct stack *stack, struct buffer *out)
{
    buffer_puts(out, "Thread");
    if (stack->tid)
        buffer_printf(out, " %d", stack->tid);
    if (stack->name)
        buffer_printf(out, " \"%s\"", stack->name);
    else if (stack->os_name)
        buffer_printf(out, " [%s]", stack->os_name);
    if (stack->progress != PROGRESS_UNKNOWN)
        buffer_printf(out, ", %s", view_progress_name(stack->progress));
    if (stack->gil != GIL_UNKNOWN)
        buffer_puts(out, stack->gil == GIL_HOLDS ? ", holds the GIL" : ", waits for the GIL");
    if (stack->wait.kind && stack->wait.kind != WAIT_GIL) {
        buffer_puts(out, ", waits for ");
        phrases_wait(&stack->wait, out);
    }
    if (stack->gpu_call && stack->wait.kind != WAIT_GPU)
        buffer_printf(out, ", is in %s", stack->gpu_call);
    if (stack->is_collecting)
        buffer_puts(out, ", collecting garbage");
    if (stack->launcher)
        buffer_printf(out, ", working for thread %d", stack->launcher->tid);
}

/** Tasks that are alike are put together, unless each has its variables to show. */
static void put_tasks(const struct page *page, const struct snapshot *snapshot,
                      const struct view *view)
{
    bool has_any = false;
    vector_each (entry, &snapshot->stacks) {
        const struct stack *stack = *entry;
        if (stack->kind != STACK_TASK || !(page->has_variables || stack->task->alike))
            continue;
        struct arena arena = {0};
        struct strings lines = {0};
        task_tell_title(&arena, stack, page->has_variables ? 1 : stack->task->alike, &lines);
        vector_each (line, &lines)
            put_line(page, line == lines.items ? "\n" : "  ", bold, *line);
        put_frames(page, view, stack);
        arena_deinit(&arena);
        has_any = true;
    }
    if (snapshot->has_tasks && !has_any)
        buffer_puts(page->out, "\nNo asyncio task or suspended greenlet was found.\n");
}

void report_tasks(const struct snapshot *snapshot, struct buffer *out)
{
    put_tasks(&(struct page){.out = out}, snapshot, &(struct view){0});
}

static void put_head(const struct page *page, const struct snapshot *snapshot)
{
    AUTO_BUFFER struct buffer line = {0};
    buffer_puts(&line, "Process");
    if (snapshot->pid)
        buffer_printf(&line, " %d", snapshot->pid);
    if (snapshot->rank.source)
        buffer_printf(&line, ", rank %ld", snapshot->rank.number);
    if (snapshot->python_version)
        buffer_printf(&line, " (Python %s)", snapshot->python_version);
    buffer_putc(&line, ':');
    vector_each (argument, &snapshot->command)
        buffer_printf(&line, " %s", *argument);
    put_line(page, "", bold, line.data);
}

/** Returns whether there were any. */
static bool put_findings(const struct page *page, const struct snapshot *snapshot,
                         const struct findings *findings)
{
    struct arena arena = {0};
    struct sentences sentences;
    size_t start = page->out->size;
    sentences_make(&arena, findings, &sentences);
    if (sentences.headline)
        put_line(page, "", red, sentences.headline);
    vector_each (sentence, &sentences.crash)
        put_line(page, sentences.headline ? "  " : "", NULL, *sentence);
    vector_each (sentence, &sentences.deadlocks)
        put_line(page, "", red, *sentence);
    struct strings progress = {0};
    progress_tell(&arena, snapshot, &progress);
    vector_each (sentence, &progress)
        put_line(page, "", NULL, *sentence);
    vector_each (sentence, &sentences.waits)
        put_line(page, "", NULL, *sentence);
    arena_deinit(&arena);
    return page->out->size > start;
}

void report_findings(const struct snapshot *snapshot, const struct findings *findings, bool colour,
                     struct buffer *out)
{
    struct page page = {.out = out, .colour = colour};
    bool has_any = put_findings(&page, snapshot, findings);
    if (findings->fault)
        return;
    if (snapshot->signal_is_unknown)
        buffer_puts(out, "Whether there was a fault is not known: the signal cannot be read.\n");
    else if (!has_any)
        buffer_puts(out, "No fault, and no thread is waiting for a lock that pyframes knows.\n");
    vector_each (entry, &snapshot->stacks) {
        const struct stack *stack = *entry;
        const struct frame *frame = place_of_user(stack, NULL);
        if (!frame || stack->kind != STACK_THREAD || stack->motion ||
            (stack->gil != GIL_HOLDS && (stack->wait.kind || stack->tid != snapshot->pid)))
            continue;
        AUTO_BUFFER struct buffer line = {0};
        buffer_printf(&line, "Thread %d %s in ", stack->tid,
                      stack->gil == GIL_HOLDS ? "holds the GIL," : "is");
        phrases_place(frame, &line);
        buffer_putc(&line, '.');
        put_line(&page, "", NULL, line.data);
    }
}

void report_text(const struct snapshot *snapshot, const struct findings *findings,
                 const struct view *view, bool colour, struct buffer *out)
{
    struct page page = {out, colour, snapshot->has_locals, view->full};
    bool has_host = snapshot->pid;
    vector_each (stack, &snapshot->stacks)
        has_host |= (*stack)->kind == STACK_THREAD;
    if (has_host)
        put_head(&page, snapshot);
    put_findings(&page, snapshot, findings);
    vector_each (stack, &snapshot->stacks) {
        if ((*stack)->kind == STACK_TASK)
            continue;
        AUTO_BUFFER struct buffer title = {0};
        if ((*stack)->kind == STACK_GPU)
            gpu_tell_title((*stack)->gpu, &title);
        else
            append_thread_title(*stack, &title);
        put_line(&page, "\n", bold, title.data);
        put_frames(&page, view, *stack);
    }
    put_tasks(&page, snapshot, view);
}
