#include "guard/traces.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { SMALLEST_PAGE = 4096, USUAL_STACK_SIZE = 8 << 20, REFERENCE_TAG_BITS = 3 };

struct offsets {
#define FIELD(name, where, debug_offset) int name;
#include "unwinder/cpython/fields.def"
#undef FIELD
};

#define LAYOUT(its_major, its_minor, its_micro, free_threaded, ...)                                \
    {.major = (its_major),                                                                         \
     .minor = (its_minor),                                                                         \
     .micro = (its_micro),                                                                         \
     .is_free_threaded = (free_threaded),                                                          \
     __VA_ARGS__},
#define AT(name, value) .at.name = (value),
#define DEBUG(name, value) .debug.name = (value),

static const struct layout {
    long major, minor, micro;
    bool is_free_threaded;
    struct offsets at, debug; // `debug` is where _Py_DebugOffsets has each; 0 if it has not
} layouts[] = {
#ifdef __aarch64__
#include "unwinder/cpython/layouts_aarch64.inc"
#else
#include "unwinder/cpython/layouts_x86_64.inc"
#endif
};

static struct interpreter interpreter;
static struct offsets at;
static uintptr_t code_type, main_interpreter;
static uintptr_t (*find_thread)(void), (*find_gil_holder)(void), (*find_main_interpreter)(void);
static int (*is_finalizing)(void);

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): it is the loader's.
extern void *__libc_stack_end;

// NOLINTBEGIN(performance-no-int-to-ptr)
#define FIELD_AT(type, address, offset) (*(type *)((address) + (offset)))

/** A release may move a field of its series. From 3.13, the interpreter says where each is. */
static void use_layout(const struct layout *layout)
{
    uintptr_t declared = (uintptr_t)dlsym(RTLD_DEFAULT, "_PyRuntime");
#define FIELD(name, where, debug_offset)                                                           \
    at.name = layout->debug.name && declared ? FIELD_AT(int, declared, layout->debug.name)         \
                                             : layout->at.name;
#include "unwinder/cpython/fields.def"
#undef FIELD
    interpreter.minor = (int)layout->minor;
}

bool traces_find_interpreter(struct interpreter *ret)
{
    const char *(*get_version)(void) = dlsym(RTLD_DEFAULT, "Py_GetVersion");
    code_type = (uintptr_t)dlsym(RTLD_DEFAULT, "PyCode_Type");
    if (!get_version || !code_type)
        return false;
    char *rest;
    long major = strtol(get_version(), &rest, 10), minor = strtol(rest + 1, &rest, 10),
         micro = strtol(rest + 1, &rest, 10);
    interpreter.is_free_threaded = dlsym(RTLD_DEFAULT, "_Py_MergeZeroLocalRefcount");
    find_thread = dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
    find_main_interpreter = dlsym(RTLD_DEFAULT, "PyInterpreterState_Main");
    find_gil_holder = dlsym(RTLD_DEFAULT, "PyThreadState_GetUnchecked")
                          ?: dlsym(RTLD_DEFAULT, "_PyThreadState_UncheckedGet");
    is_finalizing =
        dlsym(RTLD_DEFAULT, "Py_IsFinalizing") ?: dlsym(RTLD_DEFAULT, "_Py_IsFinalizing");
    // A build that lists all its objects has two more words in each.
    bool is_usual = find_thread && find_gil_holder && is_finalizing && find_main_interpreter &&
                    !dlsym(RTLD_DEFAULT, "_Py_AddToAllObjects");
    for (size_t i = 0; is_usual && i < sizeof(layouts) / sizeof(*layouts); i++) {
        const struct layout *layout = &layouts[i];
        if (layout->major == major && layout->minor == minor &&
            layout->is_free_threaded == interpreter.is_free_threaded &&
            (!interpreter.minor || layout->micro <= micro))
            use_layout(layout);
    }
    *ret = interpreter;
    return true;
}

/** Without the GIL this can be lost to another thread's update, and is then done next time. */
static inline void pin(uintptr_t code)
{
    uint32_t *count =
        &FIELD_AT(uint32_t, code, interpreter.is_free_threaded ? GUARD_SHARED_COUNT_OFFSET : 0);
    // The count of an immortal object is large already.
    if (*count < GUARD_PIN / 2)
        __atomic_fetch_add(count, GUARD_PIN, __ATOMIC_RELAXED);
}

static inline int32_t offset_of(uintptr_t frame, uintptr_t code)
{
    if (interpreter.minor < 11)
        return FIELD_AT(int32_t, frame, at.frame_instruction) * (interpreter.minor == 10 ? 2 : 1);
    uintptr_t start = code + at.code_instructions;
    int32_t copy = at.frame_code_copy ? FIELD_AT(int32_t, frame, at.frame_code_copy) : 0;
    if (copy)
        start = FIELD_AT(uintptr_t, FIELD_AT(uintptr_t, code, at.code_copies),
                         at.code_copies_entries + 8L * copy);
    return (int32_t)(FIELD_AT(uintptr_t, frame, at.frame_instruction) - start);
}

static inline __attribute__((always_inline)) void read_frames(uintptr_t thread,
                                                              struct guard_frame *ret, size_t count)
{
    uintptr_t holder =
        thread && at.thread_cframe ? FIELD_AT(uintptr_t, thread, at.thread_cframe) : thread;
    uintptr_t frame =
        holder ? FIELD_AT(uintptr_t, holder, at.thread_cframe ? at.cframe_frame : at.thread_frame)
               : 0;
    for (; frame; frame = FIELD_AT(uintptr_t, frame, at.frame_previous)) {
        if (at.owner_entry && FIELD_AT(uint8_t, frame, at.frame_owner) >= at.owner_entry)
            continue;
        uintptr_t code = FIELD_AT(uintptr_t, frame, at.frame_code) & ~(uintptr_t)REFERENCE_TAG_BITS;
        if (!code || FIELD_AT(uintptr_t, code, at.object_type) != code_type)
            break;
        pin(code);
        *ret++ = (struct guard_frame){code, offset_of(frame, code)};
        if (!--count)
            return;
    }
    *ret = (struct guard_frame){0};
}

void traces_read_frames(struct guard_frame *ret, size_t count)
{
    // At its end, the interpreter frees the states of daemon threads that are still running C.
    read_frames(interpreter.minor && !is_finalizing() ? find_thread() : 0, ret, count);
}

struct guard_frame traces_frame_with_gil(void)
{
    struct guard_frame frame;
    read_frames(find_gil_holder(), &frame, 1);
    return frame;
}

bool traces_read_in_main_interpreter(struct guard_frame ret[static GUARD_FREEING_FRAMES])
{
    uintptr_t thread = find_gil_holder(),
              own = thread ? FIELD_AT(uintptr_t, thread, at.thread_interp) : 0;
    if (!own || (own != main_interpreter && own != (main_interpreter = find_main_interpreter())))
        return false;
    read_frames(thread, ret, GUARD_FREEING_FRAMES);
    return true;
}

/** A fiber's stack may end at any page. A thread's goes on to its control block. */
static size_t readable_above(uintptr_t sp)
{
    uintptr_t to_thread = (uintptr_t)pthread_self() - sp,
              to_start = (uintptr_t)__libc_stack_end - sp,
              size = to_start < USUAL_STACK_SIZE    ? to_start
                     : to_thread < USUAL_STACK_SIZE ? to_thread
                                                    : SMALLEST_PAGE - sp % SMALLEST_PAGE;
    return size < GUARD_TRACE_BYTES ? size : GUARD_TRACE_BYTES;
}

void traces_record(const struct caller *caller, struct guard_trace *ret)
{
    ret->pc = caller->pc;
    ret->sp = caller->sp;
    ret->frame_pointer = caller->frame_pointer;
    ret->stack_size = readable_above(caller->sp);
    memcpy(ret->stack, (const void *)caller->sp, ret->stack_size);
    traces_read_frames(ret->frames, GUARD_TRACE_FRAMES);
}

// NOLINTEND(performance-no-int-to-ptr)
