#include "report/text.h"

#include "analysis/idle_pool.h"
#include "analysis/place.h"
#include "report/sentences/cause.h"
#include "report/sentences/gpu.h"
#include "report/sentences/phrases.h"
#include "report/sentences/task.h"
#include "report/text_frames.h"

enum { MAX_UNEXPLAINED_TASKS = 5 };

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
        buffer_printf(out, ", %s", view_progress_names[stack->progress]);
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
    if (stack->launcher) {
        buffer_printf(out, ", working for thread %d", stack->launcher->tid);
        phrases_user_place(stack->launcher, " in ", out);
    }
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
            page_put_line(page, line == lines.items ? "\n" : "  ", STYLE_BOLD, *line);
        text_frames_put(page, view, stack);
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
    page_put_line(page, "", STYLE_BOLD, line.data);
}

static void put_test(const struct page *page, const struct snapshot *snapshot)
{
    AUTO_FREE char *line =
        snapshot->test ? memory_printf("Under pytest, in %s.", snapshot->test) : NULL;
    if (line)
        page_put_line(page, "", STYLE_PLAIN, line);
}

/** Returns whether there were any. */
static bool put_findings(const struct page *page, const struct snapshot *snapshot,
                         const struct sentences *sentences)
{
    size_t start = page->out->size;
    // With a cause, any signal is only how the hang was ended.
    vector_each (sentence, &sentences->causes)
        page_put_line(page, "", STYLE_RED, *sentence);
    if (sentences->headline)
        page_put_line(page, "", STYLE_RED, sentences->headline);
    vector_each (sentence, &sentences->crash)
        page_put_line(page, sentences->headline ? "  " : "", STYLE_PLAIN, *sentence);
    vector_each (sentence, &sentences->deadlocks)
        page_put_line(page, "", STYLE_RED, *sentence);
    vector_each (sentence, &sentences->progress)
        page_put_line(page, "", STYLE_PLAIN, *sentence);
    vector_each (sentence, &sentences->waits)
        page_put_line(page, "", STYLE_PLAIN, *sentence);
    bool has_any = page->out->size > start;
    put_test(page, snapshot);
    return has_any;
}

/** Returns whether there were any. */
static bool put_unexplained_tasks(const struct page *page, const struct snapshot *snapshot)
{
    size_t told = 0;
    vector_each (entry, &snapshot->stacks) {
        const struct stack *stack = *entry;
        if (!stack->task || !stack->task->alike || stack->task->state != TASK_SUSPENDED ||
            stack->wait.kind || ++told > MAX_UNEXPLAINED_TASKS)
            continue;
        AUTO_BUFFER struct buffer line = {0};
        task_tell_unexplained(stack, &line);
        page_put_line(page, "", STYLE_PLAIN, line.data);
    }
    if (told > MAX_UNEXPLAINED_TASKS)
        buffer_puts(page->out, "More are suspended elsewhere: `dump --tasks` says where.\n");
    return told;
}

void report_findings(const struct snapshot *snapshot, const struct sentences *sentences,
                     bool colour, struct buffer *out)
{
    struct page page = {.out = out, .colour = colour};
    bool has_any = put_findings(&page, snapshot, sentences);
    if (sentences->headline)
        return;
    has_any |= put_unexplained_tasks(&page, snapshot);
    if (snapshot->signal_is_unknown)
        buffer_puts(out, "Whether there was a fault is not known: the signal cannot be read.\n");
    else if (!has_any)
        buffer_puts(out, "No fault, and no thread is waiting for a lock that pyframes knows.\n");
    vector_each (entry, &snapshot->stacks) {
        const struct stack *stack = *entry;
        const struct frame *frame = place_of_user(stack, NULL);
        if (!frame || stack->kind != STACK_THREAD || stack->progress ||
            (stack->gil != GIL_HOLDS && (stack->wait.kind || stack->tid != snapshot->pid)))
            continue;
        AUTO_BUFFER struct buffer line = {0};
        buffer_printf(&line, "Thread %d %s in ", stack->tid,
                      stack->gil == GIL_HOLDS ? "holds the GIL," : "is");
        phrases_place(frame, &line);
        buffer_putc(&line, '.');
        page_put_line(&page, "", STYLE_PLAIN, line.data);
    }
}

static void put_trace(const struct page *page, const struct view *view, const char *title,
                      const struct stack *stack)
{
    if (!stack)
        return;
    page_put_line(page, "\n", STYLE_BOLD, title);
    text_frames_put(page, view, stack);
}

static void put_exceptions(const struct page *page, const struct view *view,
                           const struct thread_exception *exception)
{
    for (const char *title = "Handling "; exception; exception = exception->cause) {
        AUTO_BUFFER struct buffer line = {0};
        buffer_puts(&line, title);
        cause_tell_exception(exception, &line);
        page_put_line(page, "  ", STYLE_BOLD, line.data);
        text_frames_put(page, view, exception->traceback);
        title = exception->is_direct ? "That was raised from " : "That was raised while handling ";
    }
}

/** A thread that took a signal is the first. */
static bool is_folded(const struct snapshot *snapshot, const struct sentences *sentences,
                      const struct view *view, const struct stack *stack)
{
    return !view->full && idle_pool_of(stack) &&
           !(sentences->headline && stack == snapshot->stacks.items[0]);
}

static void put_idle_pools(const struct page *page, const struct snapshot *snapshot,
                           const struct sentences *sentences, const struct view *view)
{
    AUTO_BUFFER struct buffer names = {0};
    size_t count = 0;
    vector_each (stack, &snapshot->stacks) {
        if (!is_folded(snapshot, sentences, view, *stack))
            continue;
        if (!strstr(buffer_text(&names), idle_pool_of(*stack)))
            buffer_printf(&names, "%s%s", count ? " and " : "", idle_pool_of(*stack));
        count++;
    }
    AUTO_FREE char *line = memory_printf("%zu idle thread%s of %s; --full shows each", count,
                                         count > 1 ? "s" : "", buffer_text(&names));
    if (count)
        page_put_line(page, "\n", STYLE_FAINT, line);
}

void report_text(const struct snapshot *snapshot, const struct sentences *sentences,
                 const struct view *view, bool colour, struct buffer *out)
{
    struct page page = {out, colour, snapshot->has_locals, view->full};
    bool has_host = snapshot->pid;
    vector_each (stack, &snapshot->stacks)
        has_host |= (*stack)->kind == STACK_THREAD;
    if (has_host)
        put_head(&page, snapshot);
    put_findings(&page, snapshot, sentences);
    put_trace(&page, view, "Allocated by", snapshot->evidence.misuse.allocated_by);
    put_trace(&page, view, "Freed by", snapshot->evidence.misuse.freed_by);
    vector_each (stack, &snapshot->stacks) {
        if ((*stack)->kind == STACK_TASK || is_folded(snapshot, sentences, view, *stack))
            continue;
        AUTO_BUFFER struct buffer title = {0};
        if ((*stack)->kind == STACK_GPU)
            gpu_tell_title((*stack)->gpu, &title);
        else
            append_thread_title(*stack, &title);
        page_put_line(&page, "\n", STYLE_BOLD, title.data);
        text_frames_put(&page, view, *stack);
        put_exceptions(&page, view, (*stack)->exception);
    }
    put_idle_pools(&page, snapshot, sentences, view);
    if (snapshot->has_tasks)
        put_tasks(&page, snapshot, view);
}
