#include "analysis/gpu_kernels.h"

#include "analysis/place.h"
#include "unwinder/support/address_map.h"

const struct frame *gpu_kernels_place(const struct stack *stack)
{
    vector_each (frame, &stack->frames)
        if (frame->role == ROLE_SHOWN)
            return place_of_user(stack, frame);
    return NULL;
}

/** The index that `key` was given or, if it is new, `next`. */
static size_t index_of(struct arena *arena, struct address_map *indexes, uint64_t key, size_t next)
{
    const size_t *index = address_map_get(indexes, key);
    if (!index)
        address_map_put(arena, indexes, key, arena_copy(arena, &next, sizeof(next)));
    return index ? *index : next;
}

static void add_stack(struct arena *arena, struct address_map *indexes, const struct stack *stack,
                      struct gpu_activity *activity)
{
    const struct gpu_thread *gpu = stack->gpu;
    size_t index = index_of(arena, indexes, address_map_mix(gpu->device, gpu->entry, gpu->host_tid),
                            activity->kernels.count);
    if (index == activity->kernels.count)
        vector_push(arena, &activity->kernels)->first = stack;
    struct gpu_kernel *kernel = &activity->kernels.items[index];

    // The warps in a loop are at many addresses of a few lines.
    const struct frame *frame = gpu_kernels_place(stack);
    index = index_of(arena, indexes,
                     address_map_mix(index, address_map_text(gpu->barrier),
                                     frame ? address_map_text(frame->function) : 0,
                                     frame ? address_map_text(frame->file) : 0,
                                     frame ? frame->line : 0),
                     kernel->spots.count);
    if (index == kernel->spots.count)
        *vector_push(arena, &kernel->spots) = (struct gpu_spot){frame, gpu->barrier, 0};
    kernel->spots.items[index].threads += gpu->threads;
    kernel->threads += gpu->threads;
}

static int compare_spots(const void *left, const void *right)
{
    const struct gpu_spot *a = left, *b = right;
    if (a->threads != b->threads)
        return a->threads > b->threads ? -1 : 1;
    return a->frame && b->frame ? (a->frame->pc > b->frame->pc) - (a->frame->pc < b->frame->pc) : 0;
}

void gpu_kernels_find(struct arena *arena, const struct snapshot *snapshot,
                      struct gpu_activity *ret)
{
    struct address_map indexes = {0};
    *ret = (struct gpu_activity){0};
    vector_each (entry, &snapshot->stacks) {
        const struct stack *stack = *entry;
        if (stack->kind == STACK_GPU && !stack->gpu->exception)
            add_stack(arena, &indexes, stack, ret);
        else if (stack->gpu_call && !stack->wait.kind)
            *vector_push(arena, &ret->callers) = stack;
    }
    vector_each (kernel, &ret->kernels)
        vector_sort(&kernel->spots, compare_spots);
}
