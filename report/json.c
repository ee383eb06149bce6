#include "report/json.h"

#include <limits.h>
#include <unistd.h>

#include "analysis/idle_pool.h"
#include "analysis/signature.h"
#include "report/json_gpu.h"
#include "report/json_hang.h"
#include "report/json_progress.h"
#include "report/json_wait.h"
#include "report/json_writer.h"
#include "report/sentences/phrases.h"
#include "report/sentences/sentences.h"
#include "unwinder/snapshot/task.h"
#include "unwinder/support/address_map.h"

static void put_locals(struct buffer *out, const struct frame *frame)
{
    json_put_open(out, "locals", '{');
    vector_each (local, &frame->locals)
        json_put_string(out, local->name, local->text);
    for (size_t i = 0; !frame->locals.count && i < frame->arguments.count; i++)
        json_put_string(out, frame->arguments.items[i].name, frame->arguments.items[i].text);
    json_put_close(out, '}');
}

static void put_source(struct buffer *out, const struct frame_source *source)
{
    json_put_open(out, "source", '{');
    json_put_string(out, "language", source->language);
    json_put_string(out, "function", source->function);
    json_put_string(out, "file", source->file);
    json_put_number(out, "line", source->line);
    json_put_flag(out, "fused", source->is_fused);
    json_put_close(out, '}');
}

static void put_frame(struct buffer *out, const char *key, const struct frame *frame,
                      bool with_locals)
{
    json_put_open(out, key, '{');
    json_put_string(out, "kind", view_kind_names[frame->kind]);
    json_put_string(out, "function", frame->function);
    json_put_string(out, "signature", frame->numba ? frame->numba->signature.text : NULL);
    json_put_string(out, "file", frame->file);
    json_put_number(out, "line", frame->line);
    json_put_flag(out, "line_is_definition", frame->line_is_definition);
    json_put_string(out, "module", frame->module);
    if (frame_is_native(frame) || frame->pc)
        json_put_address(out, "pc", frame->pc);
    if (frame->entry)
        json_put_address(out, "function_start", frame->entry);
    if (frame->is_in_image && (!frame->function || frame->entry))
        json_put_address(out, "offset", frame->pc - frame->bias);
    json_put_string(out, "text", frame->source_text);
    json_put_flag(out, "plumbing", frame->role != ROLE_SHOWN);
    json_put_flag(out, "inlined", frame->inlined);
    json_put_flag(out, "wrapper", frame->wrapper != NUMBA_BODY);
    json_put_flag(out, "prange", frame->numba && frame->numba->is_prange);
    if (frame->origin)
        put_source(out, frame->origin);
    if (with_locals &&
        (frame->kind == FRAME_PYTHON || frame->locals.count || frame->arguments.count))
        put_locals(out, frame);
    json_put_close(out, '}');
}

static bool is_recursion(const struct frame *frame, const struct frame *callee)
{
    return frame->kind == FRAME_PYTHON && callee->kind == FRAME_PYTHON &&
           frame->code == callee->code && frame->module == callee->module &&
           frame->pc == callee->pc && frame->line == callee->line && frame->role == callee->role &&
           !frame->origin && !callee->origin && frame->source_text == callee->source_text;
}

static void put_frames(struct buffer *out, const char *key, const struct snapshot *snapshot,
                       const struct view *view, const struct stack *stack)
{
    json_put_open(out, key, '[');
    const struct frame *last = NULL;
    size_t start = 0, size = 0; // of its text, with the comma before it; the first has none
    vector_each (frame, &stack->frames) {
        if (!view_shows(view, frame))
            continue;
        if (size && !snapshot->has_locals && is_recursion(frame, last)) {
            buffer_extend(out, size);
            memcpy(out->data + out->size - size, out->data + start, size);
            continue;
        }
        start = out->size;
        put_frame(out, NULL, frame, snapshot->has_locals);
        size = last ? out->size - start : 0;
        last = frame;
    }
    json_put_close(out, ']');
}

void report_json_frames(const struct stack *stack, const struct view *view, struct buffer *out)
{
    put_frames(out, "frames", &(struct snapshot){0}, view, stack);
}

static void put_exception(struct buffer *out, const struct snapshot *snapshot,
                          const struct view *view, const struct thread_exception *exception)
{
    size_t depth = 0;
    for (const char *key = "exception"; exception; exception = exception->cause, depth++) {
        json_put_open(out, key, '{');
        json_put_string(out, "type", exception->type);
        json_put_string(out, "message", exception->message);
        json_put_flag(out, "unhandled", exception->is_unhandled);
        put_frames(out, "frames", snapshot, view, exception->traceback);
        key = exception->is_direct ? "cause" : "context";
    }
    while (depth--)
        json_put_close(out, '}');
}

static void put_collectives(struct buffer *out, const struct snapshot *snapshot)
{
    json_put_open(out, "collectives", '[');
    vector_each (call, &snapshot->collectives) {
        json_put_open(out, NULL, '{');
        json_put_string(out, "backend", call->backend);
        json_put_string(out, "group", call->group);
        json_put_integer(out, "sequence", call->sequence);
        json_put_string(out, "call", call->call);
        json_put_string(out, "state", call->is_done ? "completed" : "scheduled");
        json_put_flag(out, "point_to_point", call->is_point_to_point);
        json_put_open(out, "frames", '[');
        vector_each (frame, &call->stack->frames)
            put_frame(out, NULL, frame, false);
        json_put_close(out, ']');
        json_put_close(out, '}');
    }
    json_put_close(out, ']');
}

static void put_stack(struct buffer *out, const struct snapshot *snapshot, const struct view *view,
                      const struct stack *stack)
{
    json_put_open(out, NULL, '{');
    json_put_number(out, "tid", stack->tid);
    json_gpu_put_stack(out, stack);
    json_put_string(out, "name", stack->name);
    json_put_string(out, "os_name", stack->os_name);
    json_put_string(out, "gil", view_gil_names[stack->gil]);
    json_put_string(out, "progress", view_progress_names[stack->progress]);
    json_put_flag(out, "idle", stack->idleness);
    json_put_string(out, "idle_pool", idle_pool_of(stack));
    json_put_flag(out, "collecting_garbage", stack->is_collecting);
    json_put_number(out, "launched_by", stack->launcher && !stack->gpu ? stack->launcher->tid : 0);
    if (stack->wait.kind)
        json_wait_put(out, &stack->wait);
    put_frames(out, "frames", snapshot, view, stack);
    put_exception(out, snapshot, view, stack->exception);
    json_put_close(out, '}');
}

static void put_task(struct buffer *out, const struct stack *stack, const char *frames)
{
    const struct task *task = stack->task;
    json_put_open(out, NULL, '{');
    json_put_integer(out, "id", (int64_t)task->id);
    json_put_string(out, "kind", task_kind_names[stack->task_kind]);
    json_put_string(out, "name", stack->name);
    json_put_address(out, "address", task->object);
    json_put_string(out, "state", task_state_names[task->state]);
    json_put_number(out, "thread", task->thread ? task->thread->tid : 0);
    if (stack->wait.kind)
        json_wait_put(out, &stack->wait);
    json_put_raw(out, "frames", frames);
    json_put_close(out, '}');
}

static void put_tasks(struct buffer *out, const struct snapshot *snapshot, const struct view *view)
{
    AUTO_ARENA struct arena arena = {0};
    struct address_map written = {0}; // by the array of frames, which equal tasks share
    json_put_open(out, "tasks", '[');
    vector_each (entry, &snapshot->stacks) {
        const struct stack *stack = *entry;
        if (stack->kind != STACK_TASK)
            continue;
        uintptr_t key = stack->frames.count ? (uintptr_t)stack->frames.items : 0;
        char *text = address_map_get(&written, key);
        if (!text) {
            AUTO_BUFFER struct buffer frames = {0};
            put_frames(&frames, NULL, snapshot, view, stack);
            text = arena_strdup(&arena, frames.data);
            address_map_put(&arena, &written, key, text);
        }
        put_task(out, stack, text);
    }
    json_put_close(out, ']');
}

void report_json_summary(const struct strings *sentences, struct buffer *out)
{
    AUTO_BUFFER struct buffer summary = {0};
    vector_each (sentence, sentences)
        buffer_printf(&summary, "%s%s", summary.size ? " " : "", *sentence);
    json_put_string(out, "summary", summary.data);
}

static void put_misuse(struct buffer *out, const struct snapshot *snapshot, const struct view *view,
                       const struct misuse *misuse)
{
    json_put_open(out, misuse->kind == MISUSE_BAD_INDEX ? "index" : "buffer", '{');
    json_put_string(out, "variable", misuse->holder);
    if (misuse->kind == MISUSE_BAD_INDEX) {
        json_put_integer(out, "value", misuse->index.index);
        json_put_integer(out, "length", misuse->index.length);
        if (misuse->index.axis >= 0)
            json_put_integer(out, "axis", misuse->index.axis);
        json_put_open(out, "shape", '[');
        vector_each (length, &misuse->index.shape)
            json_put_integer(out, NULL, *length);
        json_put_close(out, ']');
    } else {
        json_put_integer(out, "size", (int64_t)misuse->size);
        json_put_integer(out, "offset", misuse->offset);
        json_put_flag(out, "by_canary", misuse->kind == MISUSE_DEAD_CANARY);
        json_put_string(out, "type", misuse->type);
    }
    if (misuse->allocated_by)
        put_frames(out, "allocated_by", snapshot, view, misuse->allocated_by);
    if (misuse->freed_by)
        put_frames(out, "freed_by", snapshot, view, misuse->freed_by);
    json_put_close(out, '}');
}

static const char *what_is(struct arena *arena, const struct fault *fault)
{
    return fault->exception                ? fault->exception
           : fault->cause != CAUSE_UNKNOWN ? phrases_cause_name(fault->cause)
                                           : phrases_signal_name(arena, fault->signal.number);
}

static void put_fault(struct buffer *out, struct arena *arena, const struct snapshot *snapshot,
                      const struct view *view, const struct fault *fault,
                      const struct sentences *sentences)
{
    json_put_open(out, "fault", '{');
    if (fault->signal.number)
        json_put_string(out, "signal", phrases_signal_name(arena, fault->signal.number));
    if (fault->stack && fault->stack->gpu)
        json_gpu_put_place(out, fault->stack->gpu);
    json_put_number(out, "tid", fault->signal.tid);
    if (fault->signal.has_address)
        json_put_address(out, "address", fault->signal.address);
    json_put_string(out, "cause", phrases_cause_name(fault->cause));
    static const char *const handlers[] = {
        [HANDLING_STUCK] = "stuck", [HANDLING_RETURNS] = "returns", [HANDLING_EXITS] = "exits"};
    json_put_string(out, "handler", handlers[fault->signal.handling]);
    json_put_string(out, "signature",
                    signature_make(arena, what_is(arena, fault), fault->stack, fault->frame));
    json_put_number(out, "sender",
                    fault->signal.sender == snapshot->pid ? 0 : fault->signal.sender);
    json_put_number(out, "time", snapshot->signal.time);
    report_json_summary(&sentences->crash, out);
    json_put_string(out, "headline", sentences->headline);
    json_put_strings(out, "sentences", sentences->crash.items, sentences->crash.count);
    json_put_string(out, "instruction", fault->trap ? fault->trap->instruction : NULL);
    json_put_string(out, "message", fault->message);
    json_put_string(out, "exception", fault->exception);
    if (fault->user_frame)
        put_frame(out, "frame", fault->user_frame, false);
    if (fault->misuse)
        put_misuse(out, snapshot, view, fault->misuse);
    json_put_close(out, '}');
}

static void put_clash(struct buffer *out, const struct clash *clash)
{
    json_put_open(out, "symbol_clash", '{');
    json_put_string(out, "symbol", clash->symbol);
    json_put_string(out, "caller", clash->caller);
    json_put_string(out, "linked", clash->linked);
    json_put_string(out, "bound", clash->bound);
    json_put_flag(out, "data", clash->is_data);
    json_put_close(out, '}');
}

void report_json_process(const struct snapshot *snapshot, const struct findings *findings,
                         const struct view *view, struct buffer *out)
{
    AUTO_ARENA struct arena arena = {0};
    struct sentences sentences;
    sentences_make(&arena, snapshot, findings, &sentences);
    json_put_open(out, NULL, '{');
    json_put_number(out, "pid", snapshot->pid);
    char host[HOST_NAME_MAX + 1] = {0};
    if (snapshot->is_local && gethostname(host, sizeof(host) - 1) == 0)
        json_put_string(out, "host", host);
    if (snapshot->rank.source) {
        json_put_integer(out, "rank", snapshot->rank.number);
        json_put_number(out, "world_size", snapshot->rank.world_size);
        json_put_string(out, "rank_source", snapshot->rank.source);
    }
    json_put_number(out, "ppid", snapshot->parent);
    if (snapshot->command.count)
        json_put_strings(out, "command", snapshot->command.items, snapshot->command.count);
    json_put_string(out, "python", snapshot->python_version);
    json_put_string(out, "architecture", snapshot->architecture);
    if (findings->fault)
        put_fault(out, &arena, snapshot, view, findings->fault, &sentences);
    if (findings->clash)
        put_clash(out, findings->clash);
    json_put_flag(out, "signal_is_unknown", snapshot->signal_is_unknown);
    json_progress_put(out, snapshot);
    json_put_string(out, "test", snapshot->test);
    json_hang_put(out, snapshot, findings, &sentences);
    if (snapshot->collectives.count)
        put_collectives(out, snapshot);
    json_gpu_put_kernels(out, &findings->gpu);
    json_put_open(out, "threads", '[');
    vector_each (stack, &snapshot->stacks)
        if ((*stack)->kind != STACK_TASK)
            put_stack(out, snapshot, view, *stack);
    json_put_close(out, ']');
    if (snapshot->has_tasks)
        put_tasks(out, snapshot, view);
    json_put_strings(out, "warnings", snapshot->warnings.items, snapshot->warnings.count);
    json_put_close(out, '}');
}
