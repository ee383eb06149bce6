#include "debugger/trampoline/parked_threads.h"

#include "unwinder/cpython/exceptions.h"
#include "unwinder/frames/python_frames.h"

void parked_threads_find(const struct parking *parking, struct target *target,
                         struct parked_threads *ret)
{
    *ret = (struct parked_threads){0};
    vector_each (os, &target->threads) {
        struct parked line;
        if (!parking_find(parking, target, &os->registers, &line))
            continue;
        *vector_push(&target->arena, &ret->list) =
            (struct parked_thread){.tid = os->tid, .registers = os->registers, .line = line};
        registers_set(&os->registers, REGISTER_PC, line.pc);
        registers_set(&os->registers, REGISTER_SP, line.sp);
    }
}

struct parked_thread *parked_threads_get(const struct parked_threads *threads, int tid)
{
    vector_each (thread, &threads->list)
        if (thread->tid == tid)
            return thread;
    return NULL;
}

/** What is further in is the eval loop, or the monitor. The frame may not have recorded its line
 * yet. */
static bool start_at_line(struct capture *capture, struct thread *thread, const struct parked *line)
{
    vector_each (frame, &thread->stack.frames) {
        // Optimised code may start several lines at one address.
        if (line->frame == PARKED_IN_CYTHON && frame->origin &&
            frame->native == thread->native.frames.items) {
            struct frame_source source = *frame->origin;
            source.line = (int)line->offset;
            frame->origin = arena_copy(capture->arena, &source, sizeof(source));
            return true;
        }
        if (!frame->python || frame->python->address != line->frame)
            continue;
        struct python_frame *python =
            &thread->python.frames.items[frame->python - thread->python.frames.items];
        python->offset = line->offset;
        frame->line = python->line = code_line(&capture->python, python->code, line->offset);
        size_t dropped = frame - thread->stack.frames.items;
        thread->stack.frames.items += dropped;
        thread->stack.frames.count -= dropped;
        thread->stack.frames.capacity -= dropped;
        return true;
    }
    return false;
}

/** The frames that an exception has left go on top of those that it has yet to. */
static void add_traceback(struct capture *capture, struct thread *thread, uint64_t traceback)
{
    struct python_stack python = exceptions_frames(&capture->python, traceback), ended;
    size_t count = python.frames.count;
    vector_each (frame, &thread->python.frames)
        *vector_push(capture->arena, &python.frames) = *frame;
    ended = python;
    ended.frames.count = count;
    struct stack whole = {0};
    python_frames_add(capture, &ended, true, &whole);
    bool is_reached = !thread->python.frames.count;
    vector_each (frame, &thread->stack.frames) {
        if (frame->python)
            frame->python =
                &python.frames.items[count + (frame->python - thread->python.frames.items)];
        if ((is_reached |= frame->python != NULL))
            *vector_push(capture->arena, &whole.frames) = *frame;
    }
    size_t *hosts = arena_alloc(capture->arena, (python.frames.count + 1) * sizeof(*hosts));
    for (size_t i = 0; i < python.frames.count && thread->python.frames.count; i++)
        hosts[i] = thread->hosts[i < count ? 0 : i - count];
    thread->hosts = hosts;
    thread->python.frames = python.frames;
    thread->stack.frames = whole.frames;
}

void parked_threads_apply(struct parked_threads *threads, struct capture *capture)
{
    vector_each (thread, &capture->threads) {
        struct parked_thread *parked = parked_threads_get(threads, thread->os.tid);
        if (!parked || thread->is_stray)
            continue;
        thread->os.registers = parked->registers;
        if (parked->line.is_at_rest && parked->line.traceback)
            add_traceback(capture, thread, parked->line.traceback);
        parked->shows_line =
            parked->line.is_at_rest && start_at_line(capture, thread, &parked->line);
    }
}

struct wire_rule parked_threads_rule(const struct parked_thread *thread)
{
    struct wire_rule rule = {.pc = thread->registers.value[REGISTER_PC],
                             .sp = thread->registers.value[REGISTER_SP],
                             .cfa = thread->line.sp,
                             .entry = WIRE_VIRTUAL_START,
                             .caller = thread->registers};
    registers_set(&rule.caller, REGISTER_PC, thread->line.pc);
    registers_set(&rule.caller, REGISTER_SP, thread->line.sp);
    return rule;
}
