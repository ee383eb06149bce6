#include "unwinder/languages/numba_parallel.h"

#include <string.h>

#include "unwinder/image/symbols.h"
#include "unwinder/jit/object.h"
#include "unwinder/support/text.h"

struct loop_visitor {
    struct module *module;
    void (*visit)(const char *, const char *, void *);
    void *context;
};

static void visit_place(uint64_t place, const char *symbol, void *context)
{
    const struct loop_visitor *visitor = context;
    struct arena *arena = &visitor->module->target->arena;
    struct numba_name loop, owner;
    struct symbol function;
    if (strstr(symbol, NUMBA_PRANGE_MARK) && numba_name_parse(arena, symbol, NULL, &loop) &&
        symbols_at(visitor->module, place, &function) &&
        numba_name_parse(arena, function.name, NULL, &owner) && !owner.is_prange)
        visitor->visit(loop.body, owner.body, visitor->context);
}

void numba_parallel_each_loop(struct module *module,
                              void (*visit)(const char *loop, const char *owner, void *),
                              void *context)
{
    jit_object_each_linked_place(module, visit_place,
                                 &(struct loop_visitor){module, visit, context});
}

struct owner_search {
    const char *loop, *owner;
};

static void note_owner(const char *loop, const char *owner, void *context)
{
    struct owner_search *search = context;
    if (strcmp(loop, search->loop) == 0)
        search->owner = owner;
}

static bool starts_loop(struct module *module, void *context)
{
    numba_parallel_each_loop(module, note_owner, context);
    return ((struct owner_search *)context)->owner;
}

const char *numba_parallel_owner(struct jit_list *jit, struct module *home,
                                 const struct numba_name *loop)
{
    // The loop is compiled first, then its function, and then callers that may inline that.
    struct owner_search search = {.loop = loop->body};
    jit_list_search_from(jit, home, loop->body, starts_loop, &search);
    return search.owner;
}

static bool is_threading_layer(const struct frame *frame)
{
    return frame->native && frame->module &&
           text_matches_any(text_basename(frame->module), "omppool.* tbbpool.* workqueue.*");
}

struct part {
    const struct frame *work;   // the Numba frame that the threading layer has called
    const struct frame *caller; // the Numba or Python frame that has called the threading layer
};

static struct part part_of(const struct thread *thread)
{
    // The parallel work may itself call the threading layer, so go by that layer's outermost
    // frames.
    struct part part = {0};
    const struct frame *inner = NULL;
    bool has_layer = false;
    vector_each (frame, &thread->stack.frames) {
        if (is_threading_layer(frame)) {
            part = (struct part){.work = inner};
            has_layer = true;
        }
        if (frame->kind != FRAME_NUMBA && frame->kind != FRAME_PYTHON)
            continue;
        if (has_layer && !part.caller)
            part.caller = frame;
        if (frame->kind == FRAME_PYTHON && has_layer)
            break;
        inner = frame->kind == FRAME_NUMBA ? frame : NULL;
    }
    return part;
}

static bool may_have_launched(const struct frame *caller, const struct frame *work)
{
    if (!caller || !work->numba->is_prange)
        return caller && (caller->kind == FRAME_PYTHON || caller->wrapper == NUMBA_GUFUNC_WRAPPER);
    return caller->kind == FRAME_NUMBA && caller->native->module->jit &&
           starts_loop(caller->native->module, &(struct owner_search){.loop = work->numba->body});
}

void numba_parallel_link_threads(struct capture *capture)
{
    if (!capture->jit.opened.count)
        return;
    size_t count = capture->threads.count;
    AUTO_FREE struct part *parts = memory_zeroed(count * sizeof(*parts));
    for (size_t i = 0; i < count; i++)
        parts[i] = part_of(&capture->threads.items[i]);
    for (size_t worker = 0; worker < count; worker++) {
        const struct frame *work = parts[worker].work;
        if (!work || capture->threads.items[worker].python.frames.count)
            continue;
        const struct thread *launcher = NULL;
        size_t candidates = 0;
        for (size_t i = 0; i < count; i++) {
            const struct thread *thread = &capture->threads.items[i];
            if (i != worker && may_have_launched(parts[i].caller, work)) {
                launcher = thread;
                candidates++;
            }
        }
        capture->threads.items[worker].stack.launcher = candidates == 1 ? &launcher->stack : NULL;
    }
}
