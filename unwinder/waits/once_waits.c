#include "unwinder/waits/once_waits.h"

#include <string.h>

#include "unwinder/frames/describe.h"
#include "unwinder/image/arguments.h"
#include "unwinder/image/cfi.h"
#include "unwinder/image/instructions.h"
#include "unwinder/support/text.h"
#include "unwinder/waits/native_waits.h"
#include "unwinder/waits/static_guard.h"

enum { MAX_WAITING_FRAMES = 8, MAX_SEARCHES = 64, MAX_RUST_ONCE_SIZE = 4096 };

// What each futex holds while its initializer runs and another thread waits.
enum { GNU_GUARD_AWAITED = 0x10100, GLIBC_STATE_BITS = 3, GLIBC_RUNNING = 1, MUSL_AWAITED = 3 };
enum { RUST_LEAST_AWAITED = 3, RUST_MOST_AWAITED = 7 }; // it has changed between releases

struct once {
    struct capture *capture;
    const char *type;
    uint64_t address;
    struct static_guard guard;        // for a C++ static
    const struct module *rust_module; // that has the Once's code
    /** Whether the frame runs the initializer. */
    bool (*is_run_by)(struct once *once, const struct thread *thread,
                      const struct native_frame *frame);
};

static bool is_named(struct capture *capture, const struct native_frame *frame, const char *part)
{
    const char *function = describe_frame(capture, frame).function;
    return function && strstr(function, part);
}

static bool runs_static(struct once *once, const struct thread *thread,
                        const struct native_frame *frame)
{
    (void)thread;
    return static_guard_is_held_by(&once->guard, frame);
}

/** libstdc++ sleeps on the guard itself, and libc++abi on a condition that all guards share. */
static bool is_static(const struct thread *thread, const struct futex *futex, struct once *ret)
{
    struct capture *capture = ret->capture;
    const struct native_frame *frames = thread->native.frames.items;
    for (size_t i = 0; i + 1 < thread->native.frames.count && i < MAX_WAITING_FRAMES; i++) {
        bool is_gnu = futex->expected == GNU_GUARD_AWAITED && i == 1 &&
                      native_waits_is_in(capture, thread, "syscall");
        if (!is_gnu &&
            !(text_starts_with(module_name(frames[i].module), "libc++") &&
              is_named(capture, &frames[i], "__cxa_guard_acquire") &&
              arguments_recover(capture->modules, &thread->native, &frames[i], 0, &ret->address)))
            continue;
        ret->type = "C++ static";
        ret->guard = (struct static_guard){capture->modules, ret->address, &frames[i + 1], 0};
        ret->is_run_by = runs_static;
        return true;
    }
    return false;
}

/** The C library calls the initializer, and keeps the flag's address to mark it done afterwards. */
static bool runs_pthread_once(struct once *once, const struct thread *thread,
                              const struct native_frame *frame)
{
    if (!native_waits_is_libc(frame->module) || frame->is_signal ||
        frame == thread->native.frames.items || native_waits_is_libc(frame[-1].module) ||
        !stack_has_word(once->capture->target, frame, once->address))
        return false;
    // What starts a thread calls out of the library too, but nothing else calls that.
    while (frame < vector_end(&thread->native.frames) && native_waits_is_libc(frame->module))
        frame++;
    return frame + 1 < vector_end(&thread->native.frames);
}

static bool is_pthread_once(const struct thread *thread, const struct futex *futex,
                            struct once *ret)
{
    ret->type = "once flag";
    ret->is_run_by = runs_pthread_once;
    return ((futex->expected & GLIBC_STATE_BITS) == GLIBC_RUNNING ||
            futex->expected == MUSL_AWAITED) &&
           (native_waits_is_in(ret->capture, thread, "pthread_once") ||
            native_waits_is_in(ret->capture, thread, "call_once"));
}

static bool is_rust_panic(struct target *target, uint64_t address)
{
    static const char message[] = "Once instance has previously been poisoned";
    char found[sizeof(message) - 1];
    return target_read(target, address, found, sizeof(found)) &&
           memcmp(found, message, sizeof(found)) == 0;
}

/** Where Once::call() has no symbol, it is known by the message with which it may panic. */
static bool is_in_rust_once(struct capture *capture, const struct native_frame *frame)
{
    struct target *target = capture->target;
    struct operation decoded;
    uint64_t start, size;
    if (describe_frame(capture, frame).function)
        return is_named(capture, frame, "futex::Once");
    if (!frame->module || !cfi_function_at(frame->module, frame->instruction, &start, &size) ||
        size > MAX_RUST_ONCE_SIZE)
        return false;
    for (uint64_t at = start; at - start < size && instructions_inspect(target, at, &decoded);
         at += decoded.size) {
        struct code_constants known = {0};
        if (decoded.copied_to >= 0 && decoded.constant)
            instructions_constants_at(target, at + decoded.size, &known);
        if (decoded.copied_to < 0 || !registers_have(&known.values, decoded.copied_to))
            continue;
        // Older releases pass a slice that points to it.
        uint64_t value = known.values.value[decoded.copied_to];
        if (is_rust_panic(target, value) || is_rust_panic(target, target_pointer(target, value)))
            return true;
    }
    return false;
}

static const struct native_frame *waiting_rust_frame(struct capture *capture,
                                                     const struct thread *thread)
{
    // syscall(), perhaps futex_wait(), and then the Once.
    for (size_t i = 1; i < thread->native.frames.count && i <= 2; i++)
        if (is_in_rust_once(capture, &thread->native.frames.items[i]))
            return &thread->native.frames.items[i];
    return NULL;
}

static bool runs_rust_once(struct once *once, const struct thread *thread,
                           const struct native_frame *frame)
{
    return frame->module == once->rust_module &&
           stack_has_word(once->capture->target, frame, once->address) &&
           is_in_rust_once(once->capture, frame) &&
           !(frame == waiting_rust_frame(once->capture, thread) &&
             waits_futex_of(once->capture->target->arch, &thread->os, &(struct futex){0}));
}

static bool is_rust_once(const struct thread *thread, const struct futex *futex, struct once *ret)
{
    if (futex->expected < RUST_LEAST_AWAITED || futex->expected > RUST_MOST_AWAITED ||
        !native_waits_is_in(ret->capture, thread, "syscall"))
        return false;
    const struct native_frame *frame = waiting_rust_frame(ret->capture, thread);
    ret->type = "Rust Once";
    ret->is_run_by = runs_rust_once;
    ret->rust_module = frame ? frame->module : NULL;
    return frame;
}

/** NULL unless just one thread fits. It may be the waiter, if the initializer has called itself. */
static const struct thread *find_runner(struct once *once)
{
    const struct thread *runner = NULL;
    vector_each (thread, &once->capture->threads) {
        vector_each (frame, &thread->native.frames) {
            if (!once->is_run_by(once, thread, frame))
                continue;
            if (runner)
                return NULL;
            runner = thread;
            break;
        }
    }
    return runner;
}

void once_waits_read(struct capture *capture, struct thread *thread, const struct futex *futex)
{
    struct once once = {.capture = capture, .address = futex->address};
    if (!is_static(thread, futex, &once) && !is_pthread_once(thread, futex, &once) &&
        !is_rust_once(thread, futex, &once))
        return;
    struct wait_record *wait = &thread->stack.wait;
    *wait = (struct wait_record){.kind = WAIT_ONCE, .object = once.address, .type = once.type};
    size_t unlike = 0;
    for (const struct thread *earlier = capture->threads.items; earlier < thread; earlier++) {
        if (earlier->stack.wait.kind == WAIT_ONCE && earlier->stack.wait.object == wait->object) {
            wait->holder = earlier->stack.wait.holder;
            return;
        }
        unlike += earlier->stack.wait.kind == WAIT_ONCE;
    }
    wait->holder = unlike < MAX_SEARCHES ? stack_of_thread(find_runner(&once)) : NULL;
}
