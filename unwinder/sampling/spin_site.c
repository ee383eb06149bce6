#include "unwinder/sampling/spin_site.h"

#include <sys/param.h>

#include "unwinder/sampling/wait_loop.h"
#include "unwinder/support/text.h"

enum { MAX_LOOP_FRAMES = 8 };

bool spin_site_awaits_group(const struct wait_record *wait)
{
    return wait->kind == WAIT_GPU || wait->kind == WAIT_COLLECTIVE;
}

/** The call into CUDA, NCCL or the like that the thread is in; may be NULL. */
static const char *group_call_of(const struct stack *stack)
{
    return spin_site_awaits_group(&stack->wait) ? stack->wait.name : stack->gpu_call;
}

/** A function that has no symbol goes by its library's name. */
static bool is_named(const struct frame *frame, const char *call)
{
    return (frame->function && text_ends_with(frame->function, call)) ||
           (frame->module && strcmp(text_basename(frame->module), call) == 0);
}

static uint64_t return_address_of(const struct thread *thread, const struct native_frame *frame)
{
    return frame + 1 < vector_end(&thread->native.frames) ? frame[1].registers.value[REGISTER_PC]
                                                          : 0;
}

/** The innermost loop, if that waits. The C library's sleeps have loops of their own, which say
 * nothing. */
static const struct native_frame *find_wait_loop(struct target *target, const struct thread *thread,
                                                 const struct sample *sample)
{
    bool is_in_call = thread->os.system_call != ARCH_NO_SYSTEM_CALL;
    for (size_t i = 0; i < MIN(sample->foreign_frames, MAX_LOOP_FRAMES); i++) {
        const struct native_frame *frame = &thread->native.frames.items[i];
        enum loop_kind kind = is_in_call && sample_is_system_code(frame->module)
                                  ? LOOP_NONE
                                  : wait_loop_around(target, frame);
        if (kind != LOOP_NONE)
            return kind == LOOP_WAITS ? frame : NULL;
    }
    return NULL;
}

/** Where the thread would go on once its wait is over; 0 if it is in none. `loop` may be NULL. */
static uint64_t find_wait_return(const struct thread *thread, const struct sample *sample,
                                 const struct native_frame *loop)
{
    const char *call = group_call_of(&thread->stack);
    if (!call)
        return loop ? return_address_of(thread, loop) : 0;
    uint64_t address = sample->python_return;
    vector_each (frame, &thread->stack.frames) {
        if (!frame->native)
            break;
        if (is_named(frame, call))
            address = return_address_of(thread, frame->native);
    }
    return address;
}

/** The outermost function under Python, or else the one that has `loop`. May be NULL. */
static const char *function_of(const struct thread *thread, const struct sample *sample,
                               const struct native_frame *loop)
{
    const char *function = NULL;
    vector_each (frame, &thread->stack.frames) {
        if (!frame->native ||
            (size_t)(frame->native - thread->native.frames.items) >= sample->foreign_frames)
            break;
        if (loop ? frame->native == loop
                 : frame->role == ROLE_SHOWN && !sample_is_system_code(frame->native->module))
            function = frame->function;
    }
    return function;
}

struct spin_site spin_site_find(struct target *target, const struct thread *thread,
                                const struct sample *sample)
{
    const struct native_frame *loop = find_wait_loop(target, thread, sample);
    const char *function = group_call_of(&thread->stack);
    return (struct spin_site){.is_in_loop = loop,
                              .return_address = find_wait_return(thread, sample, loop),
                              .function =
                                  function || !loop ? function : function_of(thread, sample, loop),
                              .call = function_of(thread, sample, NULL)};
}
