#include "unwinder/sampling/sample.h"

#include <sys/param.h>

#include "unwinder/cpython/variables.h"
#include "unwinder/sampling/wait_loop.h"
#include "unwinder/support/source_path.h"
#include "unwinder/support/text.h"
#include "unwinder/target/proc/procfs.h"
#include "unwinder/target/system_call_numbers.h"
#include "unwinder/waits/waits.h"

enum { MAX_FRAMES_WITH_VARIABLES = 32, MAX_STACK_SIZE = 16384 };

/** Below sp, a leaf function has its variables, and calls that have returned left their traces. */
enum { USED_BELOW_SP = 1024 };

bool sample_is_system_code(const struct module *module)
{
    return module &&
           text_matches_any(module_name(module), SOURCE_PATH_LIBC " ld-musl-* [vdso] linux-vdso*");
}

/** With its standard modules, and the way by which ctypes and cffi make a call. */
static bool is_interpreters(const struct capture *capture, const struct module *module)
{
    return module && (module == capture->python.module ||
                      text_matches_any(module_name(module), "libffi* _cffi_backend*") ||
                      (module->path && strstr(module->path, "/lib-dynload/")));
}

static enum doing doing_of(struct target *target, const struct target_thread *thread)
{
    struct futex futex;
    if (!registers_have(&thread->registers, REGISTER_PC))
        return DOING_UNSEEN;
    switch (thread->system_call) {
    case ARCH_NO_SYSTEM_CALL:
        return wait_loop_is_pausing(target, thread->registers.value[REGISTER_PC]) ? DOING_YIELDING
                                                                                  : DOING_COMPUTING;
    case SYS_sched_yield:
        return DOING_YIELDING;
    case SYS_futex:
        return waits_futex_of(target->arch, thread, &futex) && futex.has_timeout ? DOING_NAPPING
                                                                                 : DOING_BLOCKING;
    case SYS_restart_syscall:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_ppoll:
    case SYS_pselect6:
#ifdef SYS_poll
    case SYS_poll:
    case SYS_select:
#endif
        return DOING_NAPPING;
    default:
        return DOING_BLOCKING;
    }
}

static void hash_python(struct capture *capture, const struct thread *thread, struct sample *ret)
{
    AUTO_BUFFER struct buffer frames = {0};
    AUTO_BUFFER struct buffer objects = {0};
    AUTO_BUFFER struct buffer users = {0};
    vector_each (frame, &thread->python.frames) {
        const uint64_t place[] = {frame->address, frame->code->address, frame->offset};
        buffer_append(&frames, place, sizeof(place));
        struct variables variables = {0};
        if (frame - thread->python.frames.items < MAX_FRAMES_WITH_VARIABLES)
            variables_read(&capture->python, frame, &variables);
        size_t first = objects.size;
        vector_each (variable, &variables.list)
            buffer_put_integer(&objects, variable->object, sizeof(variable->object));
        buffer_append(&users, place + 1, sizeof(place) - sizeof(*place));
        if (!source_path_is_in_library(frame->code->file))
            buffer_append(&users, buffer_text(&objects) + first, objects.size - first);
    }
    ret->python_frames = address_map_hash(buffer_text(&frames), frames.size);
    ret->users_state = address_map_hash(buffer_text(&users), users.size);
    ret->variables = address_map_hash(buffer_text(&objects), objects.size);
}

static void add_memory(struct target *target, uint64_t start, uint64_t end, struct buffer *state)
{
    size_t size = end > start ? MIN(end - start, MAX_STACK_SIZE) : 0;
    target_read_some(target, start, buffer_extend(state, size), size);
}

/**
 * Our own stop changes a sleeping thread's registers, and the time that the C library has left to
 * sleep. So in a system call, the library's frames are left out.
 */
static uint64_t hash_native_state(struct target *target, const struct thread *thread, size_t count)
{
    const struct native_frame *frames = thread->native.frames.items;
    bool is_in_call = thread->os.system_call != ARCH_NO_SYSTEM_CALL;
    size_t first = 0;
    while (is_in_call && first < count && sample_is_system_code(frames[first].module))
        first++;
    if (first == count)
        return 0;
    AUTO_BUFFER struct buffer state = {0};
    const struct registers *registers = &frames[first].registers;
    uint64_t kept = registers->known & (is_in_call ? target->arch->caller_registers : ~UINT64_C(0));
    for (int number = REGISTER_SP; number < REGISTER_COUNT; number++)
        buffer_put_integer(&state, kept >> number & 1 ? registers->value[number] : 0, 8);
    vector_each (set, &thread->os.sets)
        if (!is_in_call && set->type == NT_FPREGSET)
            buffer_append(&state, set->bytes.next, set->bytes.left);
    uint64_t sp = frames[0].registers.value[REGISTER_SP];
    const struct native_frame *last = &frames[count - 1];
    add_memory(target, sp - USED_BELOW_SP, sp, &state);
    add_memory(target, registers->value[REGISTER_SP],
               MAX(last->cfa, last->registers.value[REGISTER_SP]), &state);
    return address_map_hash(state.data, state.size);
}

void sample_take(struct capture *capture, const struct thread *thread, struct sample *ret)
{
    AUTO_BUFFER struct buffer status = {0};
    procfs_read(thread->os.tid, "status", &status);
    char state = *procfs_status_field(&status, "State");
    *ret = (struct sample){
        .doing = doing_of(capture->target, &thread->os),
        .is_held = state == 't',
        .is_stopped = capture->target->is_stopped,
        .sleeps = strtol(procfs_status_field(&status, "voluntary_ctxt_switches"), NULL, 10),
        .time_used = procfs_time_used(thread->os.tid)};
    // A thread that waits for a page is in no system call.
    if (ret->is_stopped || state == 'D')
        ret->doing = DOING_BLOCKING;

    const struct native_frame *frames = thread->native.frames.items;
    size_t count = thread->native.frames.count;
    while (ret->foreign_frames < count &&
           !is_interpreters(capture, frames[ret->foreign_frames].module))
        ret->foreign_frames++;
    if (thread->python.frames.count && count) {
        size_t host = MIN(thread->hosts[0], count - 1);
        ret->foreign_frames = MIN(ret->foreign_frames, MAX(host, 1));
        ret->python_return = host ? frames[host].registers.value[REGISTER_PC] : 0;
        ret->is_in_bytecode = !host && frames[0].module == capture->python.module;
    }
    hash_python(capture, thread, ret);
    ret->native_state = hash_native_state(capture->target, thread, ret->foreign_frames);
}
