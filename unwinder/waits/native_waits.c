#include "unwinder/waits/native_waits.h"

#include <string.h>

#include "unwinder/frames/describe.h"
#include "unwinder/image/instructions.h"
#include "unwinder/support/source_path.h"
#include "unwinder/support/text.h"

enum { MAX_LIBC_FRAMES = 8, THREAD_RECORD_SIZE = 4096, JOINABLE = 2 };

// glibc's mutex starts with its futex, and so does the lock of a FILE.
enum { CONTENDED = 2, MUTEX_OWNER = 8, STREAM_OWNER = 8, STREAM_LOCK = 136 };
// musl's mutex starts with its type. Only one of a type other than 0 has its owner in the futex.
enum { MUSL_MUTEX_FUTEX = 4, MUSL_TYPE_BITS = 15, MUSL_OWNER_BITS = 0x3fffffff };

bool native_waits_is_libc(const struct module *module)
{
    return text_matches_any(module_name(module), SOURCE_PATH_LIBC " ld-musl-*");
}

bool native_waits_is_musl(const struct module *module)
{
    return text_matches_any(module_name(module), "ld-musl-* libc.musl-* libc.so");
}

/** The function that was called may have jumped on to one that has no symbol. */
static const char *name_of_callee(struct capture *capture, const struct native_frame *caller)
{
    uint64_t entry =
        instructions_table_entry_of_call(capture->target, caller->registers.value[REGISTER_PC]);
    uint64_t callee = entry ? target_pointer(capture->target, entry) : 0;
    struct module *module = modules_file_at(capture->modules, callee);
    struct symbol symbol;
    return native_waits_is_libc(module) && symbols_at(module, callee, &symbol) ? symbol.name : NULL;
}

bool native_waits_is_in(struct capture *capture, const struct thread *thread, const char *word)
{
    for (size_t i = 0; i < thread->native.frames.count && i < MAX_LIBC_FRAMES; i++) {
        const struct native_frame *frame = &thread->native.frames.items[i];
        // A static program has the library in itself.
        bool has_left = frame->module != thread->native.frames.items[0].module &&
                        !native_waits_is_libc(frame->module);
        const char *function =
            has_left ? name_of_callee(capture, frame) : describe_frame(capture, frame).function;
        if (function && strstr(function, word))
            return true;
        if (has_left)
            break;
    }
    return false;
}

static const struct thread *thread_numbered(const struct capture *capture, uint64_t tid)
{
    vector_each (thread, &capture->threads)
        if (tid && (uint64_t)thread->os.inner_tid == tid && !thread->is_stray)
            return thread;
    return NULL;
}

static uint64_t pthread_of(const struct thread *thread)
{
    return thread->os.pthread || !thread->state ? thread->os.pthread : thread->state->ident;
}

static const struct thread *thread_with_record_at(const struct capture *capture, uint64_t address)
{
    vector_each (thread, &capture->threads)
        if (!thread->is_stray && address - pthread_of(thread) < THREAD_RECORD_SIZE)
            return thread;
    return NULL;
}

/**
 * The futex is in the record of the thread that is joined. Up to glibc 2.42 it is that thread's
 * id. From 2.43, and in musl, it is a state.
 */
static bool read_join(struct capture *capture, struct thread *thread, const struct futex *futex)
{
    const struct thread *joined = thread_numbered(capture, futex->expected);
    bool is_by_id = joined && futex->address - pthread_of(joined) < THREAD_RECORD_SIZE;
    if (!is_by_id && (futex->expected != JOINABLE || !native_waits_is_in(capture, thread, "join")))
        return false;
    joined = is_by_id ? joined : thread_with_record_at(capture, futex->address);
    thread->stack.wait =
        (struct wait_record){.kind = WAIT_THREAD, .holder = stack_of_thread(joined)};
    return true;
}

static bool read_mutex(struct capture *capture, struct thread *thread, const struct futex *futex)
{
    struct target *target = capture->target;
    bool in_musl = native_waits_is_musl(thread->native.frames.items[0].module);
    // Each has a value that says that there are waiters.
    if ((in_musl ? !(futex->expected >> 31) : futex->expected != CONTENDED) ||
        !native_waits_is_in(capture, thread, "pthread_mutex_"))
        return false;
    uint64_t mutex = futex->address - (in_musl ? MUSL_MUTEX_FUTEX : 0), owner = 0, type;
    if (!in_musl)
        target_read_integer(target, mutex + MUTEX_OWNER, 4, &owner);
    else if (target_read_integer(target, mutex, 4, &type) && type & MUSL_TYPE_BITS)
        owner = futex->expected & MUSL_OWNER_BITS;
    struct wait_record *wait = &thread->stack.wait;
    *wait = (struct wait_record){.kind = WAIT_MUTEX,
                                 .object = mutex,
                                 .holder = stack_of_thread(thread_numbered(capture, owner))};
    // The owner of a mutex that processes share may be alive in another.
    wait->holder_is_gone = owner && !wait->holder && futex->is_private;
    wait->lost_owner = wait->holder_is_gone ? owner : 0;
    return true;
}

static const char *name_of_c_stream(struct capture *capture, struct module *libc, uint64_t lock)
{
    static const char *const streams[] = {"stdin", "stdout", "stderr"};
    struct symbol stream;
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        if (symbols_find_exported(libc, streams[i], &stream) &&
            target_pointer(capture->target,
                           target_pointer(capture->target, stream.address) + STREAM_LOCK) == lock)
            return streams[i];
    return NULL;
}

/** The lock of a FILE has a count and its owner's pthread_t after the futex. */
static bool read_c_stream(struct capture *capture, struct thread *thread, const struct futex *futex)
{
    uint64_t owner = target_pointer(capture->target, futex->address + STREAM_OWNER);
    const struct thread *holder = owner ? thread_with_record_at(capture, owner) : NULL;
    if (!holder || pthread_of(holder) != owner ||
        !native_waits_is_in(capture, thread, "lll_lock_wait_private"))
        return false;
    thread->stack.wait = (struct wait_record){
        .kind = WAIT_MUTEX,
        .object = futex->address,
        .type = "stream",
        .name = name_of_c_stream(capture, thread->native.frames.items[0].module, futex->address),
        .holder = &holder->stack};
    return true;
}

static bool is_gomp(const struct module *module)
{
    return text_starts_with(module_name(module), "libgomp");
}

/** A thread that is starting or ending has only the C library's frames. */
static bool may_be_in_gomp(const struct thread *thread)
{
    bool has_other_code = false;
    vector_each (frame, &thread->native.frames) {
        if (is_gomp(frame->module))
            return true;
        has_other_code |= !native_waits_is_libc(frame->module) &&
                          !text_starts_with(module_name(frame->module), "ld-");
    }
    return !has_other_code || !thread->native.complete;
}

/** libgomp keeps its pool over a fork, and then waits at a barrier for threads that are not there.
 */
static void read_openmp(struct capture *capture, struct thread *thread, const struct futex *futex)
{
    const struct native_frame *frames = thread->native.frames.items;
    bool is_called = thread->native.frames.count > 1 && native_waits_is_libc(frames[0].module);
    // libgomp's mutexes and semaphores wait on a negative value, and a barrier on a count.
    if (!capture->target->is_fork || !is_gomp(frames[is_called].module) || futex->expected >> 31)
        return;
    vector_each (other, &capture->threads)
        if (other != thread && !other->is_stray && may_be_in_gomp(other))
            return;
    thread->stack.wait =
        (struct wait_record){.kind = WAIT_THREAD, .type = "OpenMP", .holder_is_gone = true};
}

void native_waits_read(struct capture *capture, struct thread *thread, const struct futex *futex)
{
    if (thread->native.frames.count && !read_join(capture, thread, futex) &&
        !read_mutex(capture, thread, futex) &&
        (futex->expected != CONTENDED || !read_c_stream(capture, thread, futex)))
        read_openmp(capture, thread, futex);
}

void native_waits_read_notification(struct capture *capture, struct thread *thread,
                                    const struct futex *futex)
{
    const char *type = native_waits_is_in(capture, thread, "pthread_cond_") ? "condition variable"
                       : native_waits_is_in(capture, thread, "sem_")        ? "semaphore"
                                                                            : "futex";
    for (size_t i = 0; i < thread->native.frames.count && i < MAX_LIBC_FRAMES; i++) {
        const char *function = describe_frame(capture, &thread->native.frames.items[i]).function;
        if (function &&
            (strstr(function, "__atomic_futex_unsigned") || strstr(function, "__assoc_sub_state")))
            type = "std::future";
    }
    thread->stack.wait =
        (struct wait_record){.kind = WAIT_SIGNAL, .object = futex->address, .type = type};
}
