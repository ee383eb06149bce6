#include "report/json.h"

#include <limits.h>
#include <unistd.h>

#include "report/json_writer.h"

static void put_locals(struct buffer *out, const struct frame *frame)
{
    json_put_open(out, "locals", '{');
    vector_each (local, &frame->locals)
        json_put_string(out, local->name, local->text);
    for (size_t i = 0; !frame->locals.count && i < frame->arguments.count; i++)
        json_put_string(out, frame->arguments.items[i].name, frame->arguments.items[i].text);
    json_put_close(out, '}');
}

static void put_frame(struct buffer *out, const char *key, const struct frame *frame,
                      bool with_locals)
{
    json_put_open(out, key, '{');
    json_put_string(out, "kind", view_kind_name(frame->kind));
    json_put_string(out, "function", frame->function);
    json_put_string(out, "signature", frame->numba ? frame->numba->signature.text : NULL);
    json_put_string(out, "file", frame->file);
    json_put_number(out, "line", frame->line);
    json_put_flag(out, "line_is_definition", frame->line_is_definition);
    json_put_string(out, "module", frame->module);
    if (frame->native)
        json_put_address(out, "pc", frame->native->registers.value[REGISTER_PC]);
    else if (frame->device_pc)
        json_put_address(out, "pc", frame->device_pc);
    if (frame->entry)
        json_put_address(out, "function_start", frame->entry);
    json_put_flag(out, "inlined", frame->inlined);
    json_put_flag(out, "wrapper", frame->wrapper != NUMBA_BODY);
    json_put_flag(out, "prange", frame->numba && frame->numba->is_prange);
    if (with_locals && (frame->python || frame->locals.count || frame->arguments.count))
        put_locals(out, frame);
    json_put_close(out, '}');
}

static void put_triple(struct buffer *out, const char *key, const uint32_t values[static 3])
{
    json_put_open(out, key, '[');
    for (size_t i = 0; i < 3; i++)
        json_put_integer(out, NULL, values[i]);
    json_put_close(out, ']');
}

static void put_gpu_place(struct buffer *out, const struct gpu_thread *gpu)
{
    json_put_integer(out, "device", gpu->device);
    json_put_string(out, "kernel", gpu->kernel);
    json_put_flag(out, "warp_has_exited", gpu->has_exited);
    if (!gpu->has_exited) {
        put_triple(out, "block", gpu->block);
        put_triple(out, "thread", gpu->thread);
    }
}

static void put_wait(struct buffer *out, const struct wait *wait)
{
    static const char *const kinds[] = {
        [WAIT_LOCK] = "lock",     [WAIT_RLOCK] = "rlock",   [WAIT_MUTEX] = "mutex",
        [WAIT_IMPORT] = "import", [WAIT_THREAD] = "thread", [WAIT_SIGNAL] = "notification",
        [WAIT_GIL] = "gil",       [WAIT_GPU] = "gpu"};
    json_put_open(out, "waits_for", '{');
    json_put_string(out, "kind", kinds[wait->kind]);
    json_put_string(out, "type", wait->type);
    json_put_string(out, "name", wait->name);
    if (wait->object)
        json_put_address(out, "address", wait->object);
    json_put_number(out, "holder", wait->holder ? wait->holder->os.tid : 0);
    json_put_flag(out, "holder_is_gone", wait->holder_is_gone);
    json_put_flag(out, "timeout", wait->has_timeout);
    json_put_close(out, '}');
}

static void put_deadlocks(struct buffer *out, const struct hang *hang)
{
    json_put_open(out, "deadlocks", '[');
    vector_each (deadlock, &hang->deadlocks) {
        json_put_open(out, NULL, '{');
        json_put_open(out, "tids", '[');
        vector_each (thread, &deadlock->threads)
            json_put_integer(out, NULL, (*thread)->os.tid);
        json_put_close(out, ']');
        json_put_string(out, "summary", deadlock->sentence);
        json_put_close(out, '}');
    }
    json_put_close(out, ']');
}

static void put_thread(struct buffer *out, const struct snapshot *snapshot, const struct view *view,
                       const struct thread *thread)
{
    static const char *const gil_states[] = {[GIL_HOLDS] = "holds", [GIL_WAITS] = "waits"};
    json_put_open(out, NULL, '{');
    json_put_number(out, "tid", thread->os.tid);
    if (thread->gpu) {
        put_gpu_place(out, thread->gpu);
        json_put_string(out, "exception", thread->gpu->exception);
        json_put_number(out, "count", (int64_t)thread->gpu->threads);
        json_put_number(out, "warps", (int64_t)thread->gpu->warps);
        json_put_number(out, "host_tid",
                        thread->launcher ? thread->launcher->os.tid
                                         : (int64_t)thread->gpu->host_tid);
    }
    json_put_string(out, "name", thread->name);
    json_put_string(out, "os_name", thread->os.name);
    json_put_string(out, "gil", gil_states[thread->gil]);
    json_put_flag(out, "collecting_garbage", thread->is_collecting);
    json_put_number(out, "launched_by",
                    thread->launcher && !thread->gpu ? thread->launcher->os.tid : 0);
    if (thread->wait.kind)
        put_wait(out, &thread->wait);
    json_put_open(out, "frames", '[');
    vector_each (frame, &thread->frames)
        if (view_shows(view, frame))
            put_frame(out, NULL, frame, snapshot->options.locals);
    json_put_close(out, ']');
    json_put_close(out, '}');
}

static void put_summary(struct buffer *out, const struct findings *findings)
{
    AUTO_BUFFER struct buffer summary = {0};
    vector_each (sentence, &findings->sentences)
        buffer_printf(&summary, "%s%s", summary.size ? " " : "", *sentence);
    json_put_string(out, "summary", summary.data);
}

static void put_fault(struct buffer *out, struct arena *arena, const struct findings *findings)
{
    const struct fault *fault = findings->fault;
    json_put_open(out, "fault", '{');
    if (fault->signal.number)
        json_put_string(out, "signal", fault_signal_name(arena, fault->signal.number));
    if (fault->thread && fault->thread->gpu)
        put_gpu_place(out, fault->thread->gpu);
    json_put_number(out, "tid", fault->signal.tid);
    if (fault->signal.has_address)
        json_put_address(out, "address", fault->signal.address);
    json_put_string(out, "cause", fault_cause_name(fault->cause));
    put_summary(out, findings);
    json_put_string(out, "instruction", fault->instruction);
    json_put_string(out, "message", fault->message);
    json_put_string(out, "exception", fault->exception);
    if (fault->user_frame)
        put_frame(out, "frame", fault->user_frame, false);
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

static void put_strings(struct buffer *out, const char *key, const char *const *items, size_t count)
{
    json_put_open(out, key, '[');
    for (size_t i = 0; i < count; i++)
        json_put_string(out, NULL, items[i]);
    json_put_close(out, ']');
}

void report_json_process(const struct snapshot *snapshot, const struct findings *findings,
                         const struct view *view, struct buffer *out)
{
    struct target *target = snapshot->target;
    json_put_open(out, NULL, '{');
    json_put_number(out, "pid", target->pid);
    char host[HOST_NAME_MAX + 1] = {0};
    if (target->is_local_process && gethostname(host, sizeof(host) - 1) == 0)
        json_put_string(out, "host", host);
    if (snapshot->rank.source) {
        json_put_integer(out, "rank", snapshot->rank.number);
        json_put_number(out, "world_size", snapshot->rank.world_size);
        json_put_string(out, "rank_source", snapshot->rank.source);
    }
    json_put_number(out, "ppid", target->parent);
    if (target->command.count)
        put_strings(out, "command", target->command.items, target->command.count);
    json_put_string(out, "python", snapshot->python.version_text);
    if (findings->fault)
        put_fault(out, &target->arena, findings);
    if (findings->clash.symbol)
        put_clash(out, &findings->clash);
    if (findings->hang.deadlocks.count)
        put_deadlocks(out, &findings->hang);
    json_put_open(out, "threads", '[');
    vector_each (thread, &snapshot->gpu_threads)
        put_thread(out, snapshot, view, thread);
    vector_each (thread, &snapshot->threads)
        put_thread(out, snapshot, view, thread);
    json_put_close(out, ']');
    put_strings(out, "warnings", target->warnings.items, target->warnings.count);
    json_put_close(out, '}');
}
