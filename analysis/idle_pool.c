#include "analysis/idle_pool.h"

#include "unwinder/support/source_path.h"
#include "unwinder/support/text.h"

static const struct pool {
    const char *name, *libraries;
    bool computes; // so that any frame but its threads' outermost is work
} pools[] = {
    {"OpenBLAS", "libopenblas* libscipy_openblas*", true},
    {"OpenMP", "libgomp* libomp* libiomp*", false},
    {"TBB", "libtbb.* libtbb-*", false},
};

const char *idle_pool_of(const struct stack *stack)
{
    if (stack->idle_pool || stack->kind != STACK_THREAD || !stack->is_blocked || stack->launcher ||
        stack->wait.holder)
        return stack->idle_pool;
    const struct pool *found = NULL;
    vector_each (frame, &stack->frames) {
        const char *library = frame->module ? text_basename(frame->module) : "";
        if (frame->inlined || text_matches_any(library, SOURCE_PATH_LIBC))
            continue;
        const struct pool *pool = pools;
        while (pool < pools + COUNT_OF(pools) && !text_matches_any(library, pool->libraries))
            pool++;
        if (pool == pools + COUNT_OF(pools) || frame->kind != FRAME_NATIVE ||
            (found && (found != pool || pool->computes)))
            return NULL;
        found = pool;
    }
    return found ? found->name : NULL;
}
