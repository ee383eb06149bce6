#include "unwinder/waits/pool_threads.h"

#include "unwinder/waits/native_waits.h"

enum { MAX_LAUNCHERS = 64 };

struct part {
    const struct module *runtime; // NULL if the thread is in none
    const struct module *work;    // the code that the runtime has called; may be NULL
    bool is_launcher;             // other code has called the runtime
};

static struct part part_of(const struct thread *thread)
{
    struct part part = {0};
    const struct module *last = NULL;
    // From the outermost frame in.
    for (size_t i = thread->native.frames.count; i-- && !part.work;) {
        const struct module *module = thread->native.frames.items[i].module;
        if (!module || module == last)
            continue;
        last = module;
        if (native_waits_is_libc(module) || text_matches_any(module_name(module), "ld-* [vdso]"))
            continue;
        if (text_matches_any(module_name(module), "libgomp* libomp* libiomp* libtbb.* libtbb-*"))
            part.runtime = module;
        else if (part.runtime)
            part.work = module;
        else
            part.is_launcher = true;
    }
    return part;
}

static bool runs_code_of(const struct thread *thread, const struct module *module)
{
    vector_each (frame, &thread->native.frames)
        if (frame->module == module)
            return true;
    return false;
}

void pool_threads_link(struct capture *capture)
{
    size_t count = capture->threads.count, launcher_count = 0, launchers[MAX_LAUNCHERS];
    bool has_native = false;
    vector_each (thread, &capture->threads)
        has_native |= !thread->python.frames.count;
    if (!has_native)
        return;
    AUTO_FREE struct part *parts = memory_zeroed(count * sizeof(*parts));
    for (size_t i = 0; i < count; i++) {
        parts[i] = part_of(&capture->threads.items[i]);
        if (parts[i].runtime && parts[i].is_launcher && launcher_count == MAX_LAUNCHERS)
            return;
        if (parts[i].runtime && parts[i].is_launcher)
            launchers[launcher_count++] = i;
    }
    for (size_t i = 0; i < count; i++) {
        struct thread *worker = &capture->threads.items[i];
        if (!parts[i].work || parts[i].is_launcher || worker->stack.launcher ||
            !worker->native.complete)
            continue;
        size_t candidates = 0;
        for (size_t n = 0; n < launcher_count; n++) {
            const struct thread *launcher = &capture->threads.items[launchers[n]];
            if (parts[launchers[n]].runtime == parts[i].runtime &&
                runs_code_of(launcher, parts[i].work))
                worker->stack.launcher = candidates++ ? NULL : &launcher->stack;
        }
    }
}
