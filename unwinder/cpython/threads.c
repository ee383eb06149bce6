#include "unwinder/cpython/threads.h"

#include <string.h>

#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/object.h"
#include "unwinder/image/symbols.h"

enum { MAX_INTERPRETERS = 10000 };

static uint64_t gil_of(struct cpython *py, uint64_t interpreter)
{
    return py->at.runtime_gil != LAYOUT_ABSENT ? py->runtime + py->at.runtime_gil
                                               : cpython_field(py, interpreter, py->at.interp_gil);
}

static uint64_t gil_holder(struct cpython *py, uint64_t gil)
{
    struct symbol current;
    if (!cpython_since(py, 3, 7))
        return symbols_find(py->module, "_PyThreadState_Current", &current)
                   ? target_pointer(py->target, current.address)
                   : 0;
    return cpython_small_field(py, gil, py->at.gil_locked, 4) == 1
               ? cpython_field(py, gil, py->at.gil_holder)
               : 0;
}

static void read_interpreter(struct cpython *py, uint64_t interpreter, struct address_map *seen,
                             struct thread_states *ret)
{
    const struct offsets *at = &py->at;
    struct arena *arena = py->arena;
    uint64_t gil = gil_of(py, interpreter), holder = gil_holder(py, gil), state;
    bool readable = target_read_integer(py->target, interpreter + at->interp_threads, 8, &state);
    for (; state && readable; state = cpython_field(py, state, at->thread_next)) {
        readable = !address_map_get(seen, state) && ret->list.count < TARGET_MAX_THREADS &&
                   cpython_field(py, state, at->thread_interp) == interpreter;
        if (!readable)
            break;
        address_map_put(arena, seen, state, py);
        *vector_push(arena, &ret->list) = (struct thread_state){
            .address = state,
            .interpreter = interpreter,
            .ident = cpython_field(py, state, at->thread_ident),
            .native_id = (int)cpython_field(py, state, at->thread_native_id),
            .holds_gil = state == holder,
            .gil = gil,
        };
    }
    if (!readable)
        target_warn(py->target, "the interpreter's list of threads cannot be read to its end: "
                                "Python frames may be missing");
}

void threads_read(struct cpython *py, struct thread_states *ret)
{
    struct address_map seen = {0};
    uint64_t interpreter = py->first_interpreter;
    for (int i = 0; interpreter && i < MAX_INTERPRETERS && !address_map_get(&seen, interpreter);
         i++) {
        address_map_put(py->arena, &seen, interpreter, py);
        read_interpreter(py, interpreter, &seen, ret);
        interpreter = cpython_field(py, interpreter, py->at.interp_next);
    }
}

uint64_t threads_module_globals_in(struct cpython *py, uint64_t interpreter, const char *name)
{
    uint64_t module = dict_lookup(py, cpython_field(py, interpreter, py->at.interp_modules), name);
    return cpython_field(py, module, py->at.module_dict);
}

static void read_names_in(struct cpython *py, uint64_t interpreter, struct address_map *ret)
{
    const char *attribute = cpython_since(py, 3, 0) ? "_name" : "_Thread__name";
    struct dict_walk walk;
    dict_walk_start(
        py, dict_lookup(py, threads_module_globals_in(py, interpreter, "threading"), "_active"),
        &walk);
    for (uint64_t key, thread; dict_walk_next(&walk, &key, &thread);) {
        int64_t ident;
        const char *name = object_text(py, dict_attribute(py, thread, attribute));
        if (name && object_integer(py, key, &ident))
            address_map_put(py->arena, ret, ident, (void *)name);
    }
}

void threads_read_names(struct cpython *py, const struct thread_states *states,
                        struct address_map *ret)
{
    // The main interpreter is listed last, so its names replace those of the others.
    uint64_t previous = 0;
    vector_each (state, &states->list) {
        if (state->interpreter != previous)
            read_names_in(py, state->interpreter, ret);
        previous = state->interpreter;
    }
}

bool threads_may_be_collecting(struct cpython *py, uint64_t interpreter)
{
    if (cpython_since(py, 3, 9))
        return cpython_small_field(py, interpreter + py->at.interp_gc, py->at.gc_collecting, 4);
    return !cpython_since(py, 3, 7) ||
           cpython_small_field(py, py->runtime, py->at.runtime_collecting, 4);
}

uint64_t threads_module_globals(struct cpython *py, const char *name)
{
    uint64_t main = py->first_interpreter;
    for (int i = 0; i < MAX_INTERPRETERS && cpython_field(py, main, py->at.interp_next); i++)
        main = cpython_field(py, main, py->at.interp_next);
    return threads_module_globals_in(py, main, name);
}

bool threads_is_main_frame(struct cpython *py, const struct python_frame *frame)
{
    return frames_is_in(frame, "runpy.py <frozen*", "_run_module_as_main") ||
           (strcmp(frame->code->name, "<module>") == 0 &&
            cpython_field(py, frame->address, py->at.frame_globals) ==
                threads_module_globals(py, "__main__"));
}
