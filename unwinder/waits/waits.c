#include "unwinder/waits/waits.h"

#include <linux/futex.h>
#include <string.h>

#include "unwinder/cpython/object_name.h"
#include "unwinder/describe.h"
#include "unwinder/native/recover.h"
#include "unwinder/native/symbols.h"
#include "unwinder/support/text.h"
#include "unwinder/waits/python_waits.h"

enum { MUTEX_CONTENDED = 2, MUTEX_OWNER = 8, MAX_LIBC_FRAMES = 4 };
enum { THREAD_RECORD_SIZE = 4096, MAX_NAMED_OBJECTS = 256 };

static const char gpu_calls[] =
    "cuCtxSynchronize* cuStreamSynchronize* cuEventSynchronize* cuMemcpy cuMemcpyDtoH "
    "cuMemcpyDtoH_v2* "
    "cuMemcpyHtoD cuMemcpyHtoD_v2* cudaDeviceSynchronize cudaThreadSynchronize "
    "cudaStreamSynchronize* "
    "cudaEventSynchronize cudaMemcpy cudaMemcpy_ptds ncclGroupEnd ncclCommInit* ncclCommSplit "
    "ncclCommDestroy "
    "ncclCommFinalize ncclCommAbort ncclAll* ncclBroadcast ncclBcast ncclReduce* ncclSend ncclRecv "
    "c10d::ProcessGroupNCCL::WorkNCCL::wait c10d::ProcessGroupNCCL::WorkNCCL::synchronize* "
    "c10::cuda::device_synchronize c10::cuda::stream_synchronize c10::cuda::memcpy_and_sync";

struct futex {
    uint64_t address, expected;
    bool has_timeout;
};

/** The kernel keeps a call's arguments but not its number, so what is found must confirm it. */
static bool find_futex(struct target *target, const struct registers *registers, struct futex *ret)
{
    uint64_t arguments[4], value;
    for (size_t i = 0; i < COUNT_OF(arguments); i++) {
        if (!registers_have(registers, arch_system_call_register((int)i)))
            return false;
        arguments[i] = registers->value[arch_system_call_register((int)i)];
    }
    *ret = (struct futex){arguments[0], (uint32_t)arguments[2], arguments[3] != 0};
    uint32_t operation = (uint32_t)arguments[1] & FUTEX_CMD_MASK;
    // If the word has changed, the thread is about to wake.
    return (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET) &&
           target_mapping(target, ret->address) &&
           recover_follows_system_call(target, registers->value[REGISTER_PC]) &&
           target_read_integer(target, ret->address, 4, &value) && value == ret->expected;
}

static const struct thread *thread_numbered(const struct snapshot *snapshot, uint64_t tid)
{
    vector_each (thread, &snapshot->threads)
        if (tid && (uint64_t)thread->os.inner_tid == tid && !thread->is_stray)
            return thread;
    return NULL;
}

static bool is_in_mutex_lock(struct snapshot *snapshot, const struct thread *thread)
{
    for (size_t i = 0; i < thread->native.frames.count && i < MAX_LIBC_FRAMES; i++) {
        const char *function = describe_frame(snapshot, &thread->native.frames.items[i]).function;
        if (function && strstr(function, "pthread_mutex_"))
            return true;
    }
    return false;
}

static void read_native_wait(struct snapshot *snapshot, struct thread *thread,
                             const struct futex *futex)
{
    struct target *target = snapshot->target;
    const struct thread *joined = thread_numbered(snapshot, futex->expected);
    if (joined && futex->address - joined->os.thread_pointer < THREAD_RECORD_SIZE) {
        thread->wait = (struct wait){.kind = WAIT_THREAD, .holder = joined};
    } else if (futex->expected == MUTEX_CONTENDED && is_in_mutex_lock(snapshot, thread)) {
        uint64_t owner;
        target_read_integer(target, futex->address + MUTEX_OWNER, 4, &owner);
        thread->wait = (struct wait){.kind = WAIT_MUTEX,
                                     .object = futex->address,
                                     .holder = thread_numbered(snapshot, owner)};
        thread->wait.holder_is_gone = owner && !thread->wait.holder;
    }
}

void waits_read(struct snapshot *snapshot)
{
    vector_each (thread, &snapshot->threads) {
        struct futex futex;
        if (!find_futex(snapshot->target, &thread->os.registers, &futex))
            continue;
        read_native_wait(snapshot, thread, &futex);
        if (!thread->wait.kind && thread->python.frames.count)
            python_waits_read(snapshot, thread, futex.address);
        thread->wait.has_timeout = thread->wait.kind && futex.has_timeout;
    }
    python_waits_find_holders(snapshot);
}

static void find_gil_wait(const struct snapshot *snapshot, struct thread *waiter)
{
    waiter->wait = (struct wait){.kind = WAIT_GIL, .object = waiter->state->gil};
    vector_each (thread, &snapshot->threads)
        if (thread->gil == GIL_HOLDS && thread->state && thread->state->gil == waiter->state->gil)
            waiter->wait.holder = thread;
}

static void find_gpu_wait(struct thread *thread)
{
    // The outermost such call is the one that the user knows.
    vector_each (frame, &thread->frames) {
        if (frame->kind == FRAME_PYTHON)
            break;
        if (frame->function && text_matches_any(frame->function, gpu_calls))
            thread->wait = (struct wait){.kind = WAIT_GPU, .name = frame->function};
    }
}

static const char *name_of(struct snapshot *snapshot, const struct thread *thread)
{
    const struct wait *wait = &thread->wait;
    if (wait->kind == WAIT_MUTEX) {
        struct module *module = modules_file_at(&snapshot->modules, wait->object);
        struct symbol variable;
        return module && symbols_variable_at(module, wait->object, &variable)
                   ? symbols_display_name(&snapshot->target->arena, variable.name)
                   : NULL;
    }
    const char *name = object_name_find(&snapshot->python, &thread->python, wait->object);
    return name || !wait->holder
               ? name
               : object_name_find(&snapshot->python, &wait->holder->python, wait->object);
}

void waits_complete(struct snapshot *snapshot)
{
    struct address_map first_waiters = {0};
    vector_each (thread, &snapshot->threads) {
        struct wait *wait = &thread->wait;
        if (thread->gil == GIL_WAITS)
            find_gil_wait(snapshot, thread);
        else if (!wait->kind)
            find_gpu_wait(thread);
        if (!wait->object || wait->name || wait->kind == WAIT_GIL || wait->kind == WAIT_IMPORT ||
            wait->kind == WAIT_THREAD)
            continue;
        const struct wait *first = address_map_get(&first_waiters, wait->object);
        if (first) {
            wait->name = first->name;
        } else if (first_waiters.count < MAX_NAMED_OBJECTS) {
            wait->name = name_of(snapshot, thread);
            address_map_put(&snapshot->target->arena, &first_waiters, wait->object, wait);
        }
    }
}
