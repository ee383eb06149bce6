#include "cuda/stacks.h"

#include <inttypes.h>

#include "cuda/codes.h"

enum { MAX_GROUPS = 10000, MAX_FRAMES = 200000 };

struct group {
    struct stack stack;
    struct gpu_thread thread;
    size_t last_warp;
};

/** What is at one address. */
struct place {
    const struct cubin_function *function; // NULL if no module has it
    struct stack frames;
};

static const struct place *place_at(struct gpu_stacks *stacks, uint32_t device, uint64_t address)
{
    struct arena *arena = stacks->capture->arena;
    uint64_t key = address ^ (uint64_t)device << 56;
    struct place *place = address_map_get(&stacks->places, key);
    if (place)
        return place;
    place = arena_alloc(arena, sizeof(*place));
    address_map_put(arena, &stacks->places, key, place);
    vector_each (cubin, &stacks->cubins) {
        if ((place->function = cubin_function_at(cubin, address))) {
            cubin_describe(arena, cubin, place->function, address, stacks->capture->main_module,
                           &place->frames);
            return place;
        }
    }
    *vector_push(arena, &place->frames.frames) = (struct frame){.kind = FRAME_CUDA};
    return place;
}

static void add_frames(struct gpu_stacks *stacks, struct stack *stack, uint64_t pc, bool is_return)
{
    vector_each (frame, &place_at(stacks, stack->gpu->device, pc - is_return)->frames.frames) {
        struct frame *added = vector_push(stacks->capture->arena, &stack->frames);
        *added = *frame;
        added->pc = added->code = pc;
        stacks->frame_count++;
    }
}

static void add_stack(struct gpu_stacks *stacks, const struct gpu_lane *lane, struct stack *stack)
{
    uint32_t device = lane->place.device;
    uint64_t top = lane->error_pc ? lane->error_pc : lane->pc;
    if (!top)
        return;
    add_frames(stacks, stack, top, false);
    // The callers are those of the lane's pc, which may have left the function that faulted.
    const struct cubin_function *faulted = place_at(stacks, device, top)->function;
    size_t first = 0;
    if (place_at(stacks, device, lane->pc)->function != faulted) {
        while (first < lane->depth &&
               place_at(stacks, device, lane->callers[first] - 1)->function != faulted)
            first++;
        if (first++ == lane->depth) {
            target_warn(stacks->capture->target,
                        "the faulting GPU thread had left the function that faulted: the frames "
                        "under that one are where it then stopped");
            add_frames(stacks, stack, lane->pc, false);
            first = 0;
        }
    }
    for (size_t i = first; i < lane->depth && stacks->frame_count < MAX_FRAMES; i++)
        add_frames(stacks, stack, lane->callers[i], true);
}

void gpu_stacks_add(struct gpu_stacks *stacks, const struct gpu_lane *lane)
{
    struct capture *capture = stacks->capture;
    struct arena *arena = capture->arena;
    const uint64_t parts[] = {
        lane->place.device,     lane->place.entry,
        lane->exception,        lane->error_pc ? lane->error_pc : lane->pc,
        lane->place.has_exited, address_map_hash(lane->callers, lane->depth * sizeof(uint64_t))};
    uint64_t key = address_map_hash(parts, sizeof(parts));
    struct group *group = address_map_get(&stacks->groups, key);
    if (!group) {
        // Room is kept for the faults.
        size_t most = lane->exception ? 2 * MAX_GROUPS : MAX_GROUPS;
        if (stacks->found.count >= most ||
            (stacks->frame_count >= MAX_FRAMES && !lane->exception)) {
            target_warn(capture->target,
                        "GPU stacks past the first %d, or past %d frames, are left out", MAX_GROUPS,
                        MAX_FRAMES);
            return;
        }
        group = arena_alloc(arena, sizeof(*group));
        group->thread = lane->place;
        group->thread.exception =
            lane->exception ? codes_exception_name(arena, lane->exception) : NULL;
        address_map_put(arena, &stacks->groups, key, group);
        group->thread.device_name = snapshot_keep(capture->snapshot, lane->place.device_name);
        group->thread.detail = snapshot_keep(capture->snapshot, lane->place.detail);
        group->thread.order = stacks->found.count;
        struct stack *stack = *vector_push(arena, &stacks->found) = &group->stack;
        *stack = (struct stack){.kind = STACK_GPU, .gpu = &group->thread};
        add_stack(stacks, lane, stack);
        const struct stack *entry =
            &place_at(stacks, lane->place.device, lane->place.entry)->frames;
        group->thread.kernel = entry->frames.items[entry->frames.count - 1].function;
        if (!group->thread.kernel && stack->frames.count && !lane->place.has_exited)
            group->thread.kernel = stack->frames.items[stack->frames.count - 1].function;
    }
    group->thread.threads += !lane->place.has_exited;
    group->thread.warps += group->last_warp != stacks->warp;
    group->last_warp = stacks->warp;
}

static int compare_stacks(const void *left, const void *right)
{
    const struct gpu_thread *a = (*(struct stack *const *)left)->gpu,
                            *b = (*(struct stack *const *)right)->gpu;
    if (!a->exception != !b->exception)
        return a->exception ? -1 : 1;
    if (a->has_exited != b->has_exited)
        return a->has_exited ? 1 : -1;
    if (!a->exception && a->threads != b->threads)
        return a->threads > b->threads ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

void gpu_stacks_finish(struct gpu_stacks *stacks)
{
    struct capture *capture = stacks->capture;
    vector_each (entry, &stacks->found) {
        struct stack *stack = *entry;
        uint32_t tid = stack->gpu->host_tid;
        vector_each (host, &capture->threads)
            if (tid && ((uint32_t)host->os.inner_tid == tid || (uint32_t)host->os.pthread == tid))
                stack->launcher = &host->stack;
        if (capture->threads.count && tid && !stack->launcher)
            target_warn(capture->target,
                        "the GPU dump's host thread %" PRIu32
                        " is not among these: it has ended, or the dump is of another process",
                        tid);
    }
    vector_sort(&stacks->found, compare_stacks);
    snapshot_insert_stacks(capture->snapshot, 0, stacks->found.items, stacks->found.count);
    if (!stacks->found.count)
        target_warn(capture->target, "the GPU dump has no threads: no kernel was running");
}
